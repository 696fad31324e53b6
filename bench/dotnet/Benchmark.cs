// Prints, as JSON, each subject's mean CPU nanoseconds over interleaved rounds. A median would leave out collections.
using System.Runtime.InteropServices;
using System.Text.Json;
using Tenure;

const int Bytes = 4096, Operations = 5_000, WarmUpRounds = 200, Rounds = 1000;

using var scope = new Scope("benchmark");
using NativeBuffer kept = scope.Allocate(Bytes);
var subjects = new Dictionary<string, Action>
{
    ["aligned"] = Aligned,
    ["sites off"] = () => WithoutSites(() => Allocate(scope, null)),
    ["sites on"] = () => Allocate(scope, null),
    ["named"] = () => Allocate(scope, "activations"),
    ["process"] = () => Allocate(Scope.Process, null),
    ["span"] = () => Borrow(kept),
};
var times = subjects.Keys.ToDictionary(name => name, _ => 0.0);
for (int round = -WarmUpRounds; round < Rounds; round++)
{
    foreach ((string name, Action subject) in subjects)
    {
        long start = CpuNanoseconds();
        subject();
        if (round >= 0)
        {
            times[name] += (double)(CpuNanoseconds() - start) / Operations / Rounds;
        }
    }
}
Console.WriteLine(JsonSerializer.Serialize(times));

static unsafe long CpuNanoseconds()
{
    const int ProcessClock = 2;
    long* time = stackalloc long[2];
    return clock_gettime(ProcessClock, time) == 0 ? (time[0] * 1_000_000_000) + time[1] : throw new IOException("no CPU clock");

    [DllImport("libc.so.6")] static extern int clock_gettime(int clock, long* time);
}

static unsafe void Aligned()
{
    for (int done = 0; done < Operations; done++)
    {
        NativeMemory.AlignedFree(NativeMemory.AlignedAlloc(Bytes, 64));
    }
}

static void Allocate(Scope scope, string? name)
{
    for (int done = 0; done < Operations; done++)
    {
        scope.Allocate(Bytes, name).Dispose();
    }
}

static void Borrow(NativeBuffer buffer)
{
    for (int done = 0; done < Operations; done++)
    {
        buffer.WithSpan(bytes => bytes[0] = 1);
    }
}

static void WithoutSites(Action subject)
{
    TenureRuntime.CaptureSites = false;
    subject();
    TenureRuntime.CaptureSites = true;
}
