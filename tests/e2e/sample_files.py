"""Small valid files of each kind that tenure reads, for damaging and fuzzing. They share no code with the readers."""

import json
import math
import random
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import gguf_families
import numpy
from gguf_families import Shape
from made_recordings import record, varint
from onnx import TensorProto, helper, numpy_helper
from safetensors_models import LLAMA, header_of, llama_tensors


def buffer_lists() -> Iterator[bytes]:
    every_column = (
        "id,lower,upper,size,alignment,offset,hint,gaps,space,note\n"
        'a,0,9,4K,64,,,"2-4 5-7@0:1024",gpu,"say ""a"""\n'
        "b,1,5,1.2e3,1,8192,,,gpu\nc,2,4,100.0,8,-1,64,,\nd,3,9,0,,,,,host\n"
    )
    yield every_column.encode()
    yield every_column.encode("utf-16")
    yield b"\xef\xbb\xbfA title\r\nBuffer;Start;End;Size\r\nx;-3;2;7\r\ny;2;2;9\r\nz;0;5;1\r\n"
    chance = random.Random(0)
    for count in (6, 12, 40):
        starts = [chance.randrange(12) for _ in range(count)]
        rows = (
            f"{at}\t{start}\t{start + chance.randint(1, 6)}\t{chance.randint(1, 9)}\t{chance.choice([1, 1, 2, 3])}\n"
            for at, start in enumerate(starts)
        )
        yield ("id\tlower\tupper\tsize\talignment\n" + "".join(rows)).encode()


def gguf_text(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def gguf_header(keys: dict[str, int | str | bytes], shapes: Iterable[tuple[str, list[int]]]) -> bytes:
    """A value in bytes is taken as it is, with its type. Tensors are f16."""
    infos, offset = [], 0
    for name, extents in shapes:
        infos.append(gguf_text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents[::-1], 1, offset))
        offset += -(-2 * math.prod(extents) // 32) * 32
    parts = [b"GGUF", struct.pack("<IQQ", 3, len(infos), len(keys))]
    for key, value in keys.items():
        if isinstance(value, str):
            value = struct.pack("<I", 8) + gguf_text(value)
        parts += [gguf_text(key), struct.pack("<II", 4, value) if isinstance(value, int) else value]
    return b"".join(parts + infos)


def model_header(shape: Shape) -> bytes:
    numbers = {
        key: struct.pack(f"<IIQ{len(value)}I", 9, 4, len(value), *value) if isinstance(value, list) else value
        for key, value in gguf_families.keys(shape).items()
        if not isinstance(value, float)
    }
    keys: dict[str, int | str | bytes] = {
        "general.architecture": shape.architecture,
        "general.alignment": 32,
        "split.count": 1,
        "tokenizer.ggml.tokens": struct.pack("<IIQ", 9, 8, 2) + gguf_text("a") + gguf_text("bc"),
        "tokenizer.ggml.token_type": struct.pack("<IIQ2i", 9, 5, 2, 1, -1),
    }
    return gguf_header(
        keys | {f"{shape.architecture}.{key}": value for key, value in numbers.items()}, gguf_families.tensors(shape)
    )


def gguf_headers() -> Iterator[bytes]:
    """Of each family: a usual model, the smallest, and one with figures at the limits."""
    families = "llama gemma3 gemma4 phi3 gpt-oss qwen3moe deepseek2 mamba nemotron_h lfm2 qwen3next bert unknown"
    for name in families.split():
        experts = int(Shape(name, *[0] * 7).has("experts", "maybe-experts"))
        yield model_header(Shape(name, 4, 256, 4, 2, 64, 512, 1000, 4096, 4 * experts, 2, 512, other_form=True))
        yield model_header(Shape(name, 1, 1, 1, 1, 1, 1, 1, 1, experts, experts, tied=True))
        yield model_header(Shape(name, 1, 1 << 16, 2048, 2048, 4096, 1 << 20, 1 << 24, 1 << 26, 512 * experts, 512))
    sizes = {"embedding_length": 64, "block_count": 2, "attention.head_count": 4, "patch_size": 14, "image_size": 224}
    projector: dict[str, int | str | bytes] = {f"clip.vision.{key}": size for key, size in sizes.items()}
    projector |= {"general.architecture": "clip", "clip.has_vision_encoder": 1, "clip.projector_type": "pixtral"}
    yield gguf_header(projector, [("v.blk.0.ffn_up.weight", [256, 64])])


def onnx_graphs() -> Iterator[bytes]:
    """One for each step whose shape is inferred, after a few that compute a shape."""
    constants = {"ones": [1, 1, 1, 1], "axis": [1], "sides": [0, -1, 2, 2], "pads": [1] * 8, "one": 1, "nine": 9}
    weights = [numpy_helper.from_array(numpy.array(value), name) for name, value in constants.items()]
    weights.append(numpy_helper.from_array(numpy.ones((2, 2, 1, 1), "f4"), "w"))
    outside = TensorProto(name="far", data_type=1, dims=[4], data_location=TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="far.data")
    steps = (
        "Add x x;Where x x x;Equal shape ones;Div shape ones;Cast shape;Conv x w;ConvTranspose x w;MaxPool x;"
        "MatMul x x;Gemm x x;Reshape x sides;Concat shape ones;Gather shape axis;Slice shape axis axis;Split x;"
        "Squeeze w;Flatten x;Unsqueeze x axis;Transpose x;Tile x ones;Expand x shape;Pad x pads;Range one nine one;"
        "Resize x ones;ReduceSum x axis;ConstantOfShape ones;Constant"
    )
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 2, 4, 4])]
    for step in steps.split(";"):
        kind, *operands = step.split()
        attributes: dict[str, Any] = {"axis": 0, "kernel_shape": [1, 1], "strides": [1, 1], "value": weights[1]}
        nodes = [helper.make_node("Shape", ["x"], ["shape"]), helper.make_node(kind, operands, ["y"], **attributes)]
        graph = helper.make_graph(nodes, "g", inputs, [helper.make_empty_tensor_value_info("y")], [*weights, outside])
        yield helper.make_model(graph).SerializeToString()


def hugging_face_folders() -> Iterator[bytes]:
    """A configuration, a header and perhaps an index, each with a zero byte after it."""
    config = LLAMA | {"num_hidden_layers": 2}
    tensors = llama_tensors(config)
    index = json.dumps({"weight_map": dict.fromkeys(tensors, "a.safetensors")}).encode()
    delta = {f"linear_{key}": 4 for key in ("num_value_heads", "key_head_dim", "value_head_dim", "conv_kernel_dim")}
    families: list[dict[str, Any]] = [
        {},
        {"sliding_window": 64, "layer_types": ["full_attention", "sliding_attention"], "tie_word_embeddings": True},
        {"text_config": config, "is_encoder_decoder": True, "quantization_config": {}},
        {"hybrid_override_pattern": "*M", "ssm_state_size": 16, "expand": 2, "conv_kernel": 4, "limit": math.inf},
        delta | {"layer_types": ["full_attention", "linear_attention"]},
    ]
    for number, changes in enumerate(families):
        yield b"\0".join([json.dumps(config | changes).encode(), header_of(tensors)[8:], index * (number % 2), b""])


PROCESS, PLACE, FRAME, STACK, SERIES, SAMPLE, INCIDENTS, NOTICE, END = range(1, 10)
FIGURE, OBJECTS, CACHE, SCOPE = range(4)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(*values: int | str | bytes) -> bytes:
    """Fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value)


def define(kind: int, *values: int | str | bytes) -> bytes:
    return record(kind, message(*values))


def rise(*amounts: int) -> bytes:
    """What follows the gap in a sample's entry: count, bytes and so on, in the order of their bits."""
    return varint((1 << len(amounts)) - 1) + b"".join(varint(2 * n if n >= 0 else -2 * n - 1) for n in amounts)


def sample(milliseconds: int, changes: list[bytes]) -> bytes:
    """One change for each of the first series."""
    return record(SAMPLE, varint(milliseconds) + (b"\0" + b"\1".join(changes) if changes else b""))


RECORDING_START = b"\x89TENURE\n\1\0\0\0" + define(PROCESS, 7, 1, 1000, "host", "app", "0.1.0")


def recordings() -> Iterator[bytes]:
    start = [
        RECORDING_START,
        define(PLACE, "App.java"),
        define(PLACE, "", "libonnxruntime.so", "ab"),
        define(PLACE, "<frozen importlib>", "libjvm.so"),
        *(define(FRAME, *frame) for frame in [(1, "App.rerank", 0, 11), (0, "", 1, 0, 99), (3, "load", 2, 5)]),
        *(define(STACK, frames) for frames in (b"\1\0", b"\1", b"\2\0")),
    ]
    big = 1 << 26
    figures = [((FIGURE, "resident", "host"), rise(0, big)), ((FIGURE, "activity", "host"), rise(5))]
    leak = [
        ((OBJECTS, "OrtValue", "host", "a/b", 1), rise(3, big, 1, 9)),
        ((OBJECTS, "OrtSession", "cuda:0", "", 1, 1, 1, 1), rise(1, 100)),
        ((OBJECTS, "malloc", "host", "", 2, 2), rise(1, big)),
        ((OBJECTS, "cuMemAlloc", "cuda:0", "", 3), rise(1, big)),
    ]
    idle = [
        ((CACHE, "OrtSession", "host", "", 1), rise(0, big, 0, 0, 5, 9)),
        ((FIGURE, "device used", "cuda:0"), rise(0, big, 0, 0, 5, 0, big)),
        *(((FIGURE, name, "host"), rise(2, big)) for name in ("surveyed resident", "malloc free")),
        ((FIGURE, "thread stacks", "host"), rise(2, 9)),
    ]
    scopes = [((SCOPE, "", "host", path, 0, 0, 1), rise(1, 9, 0, 0, 0, 9, 9)) for path in ("(process)", "a", "a/b")]
    parties = field(10, message("retains", "T", "n", 5, 1)) + field(10, message("leases", "", "", 0, 3, 1))
    kinds = ("held-after-close", "live-model", "double-release", "release-in-use", "out-of-memory")
    incidents = (field(1, message(kind, "OrtValue", "n", "host", "detail", 2, 9, 1, 1) + parties) for kind in kinds)
    faults = record(INCIDENTS, b"".join(incidents)) + record(NOTICE, b"a notice")
    for rows, end in [(leak, record(END)), (leak[:1], faults), (idle, record(END)), (scopes, faults + record(END))]:
        series = [define(SERIES, *key) for key, _ in figures + rows]
        samples = [sample(400 * step, [change for _, change in figures + rows]) for step in range(18)]
        yield b"".join([*start, *series, *samples, end])


def with_checksums(recording: bytes) -> bytes:
    """So that damage reaches the code behind them."""
    out, at = [recording[:12]], 12
    while at + 9 <= len(recording):
        length, kind = struct.unpack_from("<IB", recording, at)
        out.append(record(kind, recording[at + 5 : at + 5 + length]))
        at += 9 + length
    return b"".join(out)
