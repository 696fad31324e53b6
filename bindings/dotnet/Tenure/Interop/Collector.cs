using System.Diagnostics;

namespace Tenure.Interop;

/// <summary>The safety net: it tells the garbage collector about native memory, and tenure about lost wrappers.</summary>
internal static class Collector
{
    private const long SampleBytes = 4 << 20;
    private const long UrgentBytes = 64 << 20;
    private const int SampleCostDivisor = 100;
    private const long QuietMilliseconds = 10_000;
    private const int PatienceMilliseconds = 2_000;

    private static readonly object Gate = new();
    private static readonly Dictionary<Space, long> Pressure = new();
    private static long nextSample, lastRaised, lastLost = long.MinValue / 2;

    [ThreadStatic]
    private static long unsampledBytes;

    public static unsafe void Start()
    {
        // libtenure keeps pointers into this assembly, so a collectible load context must never unload it.
        GCHandle.Alloc(typeof(Collector).Assembly);
        Errors.Check(tenure_add_pressure_callback(&BeforeRefusal, IntPtr.Zero));
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Charged(Space space, long bytes)
    {
        long unsampled = unsampledBytes += bytes;
        if (unsampled >= SampleBytes)
        {
            Sample(space, unsampled >= UrgentBytes);
        }
    }

    // The pressure follows the level of live bytes, not each object. The runtime starts a full collection for every
    // few megabytes added, even if they were removed again, so a loop that disposes its buffers would pay for nothing.
    private static unsafe void Sample(Space space, bool urgent)
    {
        unsampledBytes = 0;
        long start = Stopwatch.GetTimestamp();
        if ((!urgent && start < Volatile.Read(ref nextSample)) || !Monitor.TryEnter(Gate))
        {
            return;
        }
        long change;
        try
        {
            RawUsage usage = Sized<RawUsage>();
            if (tenure_scope_usage(Scope.Process.Handle, space.Number, &usage) < 0)
            {
                return;
            }
            // Reading the figure pauses every scope, so it gets a fixed share of the time.
            nextSample = start + ((Stopwatch.GetTimestamp() - start) * SampleCostDivisor);
            change = usage.LiveBytes - Pressure.GetValueOrDefault(space);
            long now = Environment.TickCount64;
            if (change > 0)
            {
                lastRaised = now;
            }
            else if (now - lastRaised < QuietMilliseconds && now - Volatile.Read(ref lastLost) > QuietMilliseconds)
            {
                return;
            }
            Pressure[space] = usage.LiveBytes;
        }
        finally
        {
            Monitor.Exit(Gate);
        }
        if (change > 0)
        {
            GC.AddMemoryPressure(change);
        }
        else if (change < 0)
        {
            GC.RemoveMemoryPressure(-change);
        }
    }

    // tenure limits how often this runs.
    [UnmanagedCallersOnly]
    private static void BeforeRefusal(IntPtr context, uint space, ulong wantedBytes) => CollectAndWait();

    // The wait is bounded, since a finalizer may want a lock that this thread has.
    public static void CollectAndWait()
    {
        try
        {
            GC.Collect();
            var waiter = new Thread(GC.WaitForPendingFinalizers) { IsBackground = true, Name = "tenure-gc" };
            waiter.UnsafeStart();
            waiter.Join(PatienceMilliseconds);
        }
        catch (Exception)
        {
            // An exception would end the process here. The refusal goes ahead instead.
        }
    }

    /// <summary>Becomes unreachable together with its wrapper.</summary>
    public sealed class Guard : SafeHandle
    {
        public Guard(ulong owned) : base(IntPtr.Zero, ownsHandle: true) => SetHandle((IntPtr)(long)owned);

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override unsafe bool ReleaseHandle()
        {
            uint state;
            if (tenure_state((ulong)(long)handle, &state) >= 0 && (State)state == State.Open)
            {
                Volatile.Write(ref lastLost, Environment.TickCount64);
            }
            return tenure_abandon((ulong)(long)handle) >= 0;
        }
    }
}
