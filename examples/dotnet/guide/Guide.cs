using Tenure;

using var model = new Scope("model", budget: "64M");
NativeBuffer weights = model.Allocate(48 << 20, "weights");
NativeBuffer context = model.Allocate(4096, "context");
context.Retain(weights);
weights.WithSpan<float>(values => values.Fill(0.5f));

if (weights.Close() == CloseResult.Held)
{
    Console.WriteLine(weights.Why());
}
context.Dispose(); // frees the weights too

using (Scope request = Scope.Begin("request")) // current until it is disposed, across await
{
    NativeBuffer body = await Receive(new MemoryStream(new byte[] { 1, 2, 3 }));
    Console.WriteLine($"{request.LiveBytes} bytes: {string.Join(' ', body.ToArray<byte>())}");
}

try
{
    LeakCheck.Run(() => Scope.Current.Allocate(100, "forgotten"));
}
catch (LeakException leak)
{
    Console.WriteLine(leak.Message);
}

static async Task<NativeBuffer> Receive(Stream input)
{
    NativeBuffer body = Scope.Current.Allocate(input.Length, "body");
    using Lease lease = body.Lease();
    await input.ReadAsync(lease.Memory);
    return body;
}
