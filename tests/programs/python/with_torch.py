import tenure
import torch

with tenure.assert_no_leaks(), tenure.Scope("model") as model:
    for consume in (torch.from_dlpack, lambda source: torch.frombuffer(source, dtype=torch.uint8)):
        buffer = model.allocate("40M")
        tensor = consume(buffer)[8:]
        tensor[0] = 7
        assert buffer.read(8, 1) == b"\7"
        assert buffer.close() is tenure.HELD
        del buffer
        tenure.purge()
        assert tensor[0] == 7
        del tensor
        assert model.live_bytes == 0

    output = torch.from_dlpack(model.allocate(12).as_array(torch.bfloat16, (2, 3)))
    assert (output.dtype, output.shape) == (torch.bfloat16, (2, 3))
    del output

    source = torch.arange(12, dtype=torch.bfloat16).reshape(3, 4)[1:]
    wrapped = model.wrap(source)
    address, expected = source.data_ptr(), source.clone()
    del source
    back = torch.from_dlpack(wrapped)
    assert back.data_ptr() == address and torch.equal(back, expected) and wrapped.nbytes == 16
    del back

    try:
        model.wrap(torch.zeros(2, 3).T)
    except BufferError as error:
        print(error)
