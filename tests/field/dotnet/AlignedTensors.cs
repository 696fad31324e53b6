// One method makes aligned blocks for a cache of 32, which is full within a second, and for requests that drop theirs.
// needs: conda/dotnet
// kind: leak
// holder: lost
// bytes: 150 x 512K
using System.Collections.Concurrent;
using System.Runtime.InteropServices;

namespace Acme;

internal static unsafe class AlignedTensors
{
    private static readonly ConcurrentDictionary<int, nint> Experts = new();

    private static float* Zeros(int bytes)
    {
        void* block = NativeMemory.AlignedAlloc((nuint)bytes, 64); // GUILTY
        NativeMemory.Clear(block, (nuint)bytes);
        return (float*)block;
    }

    private static void Route(int request)
    {
        float* scores = Zeros(Load.MiB / 2); // CALLER
        Parallel.For(0, 4, n =>
            scores[n] = *(float*)Experts.GetOrAdd((request * 4 + n) % 32, _ => (nint)Zeros(4 * Load.MiB)));
        if (Load.Healthy)
        {
            NativeMemory.AlignedFree(scores);
        }
    }

    private static Task Main() => Load.Run(150, Route);
}
