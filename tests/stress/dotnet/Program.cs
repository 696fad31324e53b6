using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Stress;

/// <summary>
/// Usage: Stress SECONDS, with tests/programs/native_memory/blocks.c on the library path as libblocks.so.
/// Allocates in every state that a thread can be in, amid collections and unloads. It fails if a thread stalls, if an
/// assembly cannot be unloaded, or if an allocation changes the last error.
/// </summary>
internal static unsafe class Program
{
    // Sixteen times the mean gap between samples.
    private const int Bytes = 8 << 20;
    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);
    private static readonly List<WeakReference> Unloading = new();

    private static int Main(string[] arguments)
    {
        var duration = TimeSpan.FromSeconds(double.Parse(arguments[0], CultureInfo.InvariantCulture));
        Action[] jobs = { Ordinary, Ordinary, Suppressed, Unusual, Plugin, Collect };
        long[] rounds = new long[jobs.Length];
        for (int at = 0; at < jobs.Length; at++)
        {
            int job = at;
            // They still run while the runtime shuts down.
            new Thread(() => Repeat(jobs[job], ref rounds[job])) { IsBackground = true }.Start();
        }

        for (var clock = Stopwatch.StartNew(); clock.Elapsed < duration;)
        {
            long[] before = rounds.ToArray();
            Thread.Sleep(500);
            Await(() => rounds.Zip(before).All(pair => pair.First > pair.Second), "a thread has stalled");
        }

        WeakReference[] contexts;
        lock (Unloading)
        {
            contexts = Unloading.ToArray();
        }

        Await(() => contexts.All(context => !context.IsAlive), "an assembly was not unloaded");
        Console.WriteLine(string.Join(", ", jobs.Zip(rounds, (job, count) => $"{job.Method.Name} {count}")));
        return 0;
    }

    private static void Repeat(Action job, ref long rounds)
    {
        while (true)
        {
            job();
            Interlocked.Increment(ref rounds);
        }
    }

    private static void Await(Func<bool> condition, string failure)
    {
        for (var clock = Stopwatch.StartNew(); !condition(); Thread.Sleep(10))
        {
            if (clock.Elapsed > Patience)
            {
                Environment.FailFast(failure);
            }
        }
    }

    // A stack that is seldom the same twice has to be walked.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void OnRandomStack(int depth, Action action)
    {
        if (depth == 0)
        {
            action();
        }
        else if (Random.Shared.Next(2) == 0)
        {
            OnRandomStack(depth - 1, action);
        }
        else
        {
            OnRandomStack(depth - 1, action);
        }
    }

    private static void Ordinary() => OnRandomStack(8, () =>
    {
        Marshal.SetLastPInvokeError(1234);
        Marshal.FreeHGlobal(Marshal.AllocHGlobal(Bytes));
        NativeMemory.AlignedFree(NativeMemory.AlignedAlloc(Bytes, 64));
        Churn(Bytes);
        ChurnLocked(Bytes);
        ChurnMapping(Bytes);
        if (Marshal.GetLastPInvokeError() != 1234)
        {
            Environment.FailFast("the last error has changed");
        }
    });

    private static void Suppressed() => OnRandomStack(4, () =>
    {
        ChurnSuppressed(Bytes);
        Churn(Bytes);
        // The newest transition frame is then that of an ordinary call.
        CallBack(&Callback, Bytes);
    });

    private static void Unusual()
    {
        ChurnInHandler();
        CallBackOnNewThread(&Callback);
        var small = new Thread(Ordinary, 128 << 10);
        small.Start();
        small.Join();
        Task.Run(Ordinary).Wait();
        _ = new Finalized();
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException error) when (Filter())
        {
            Ordinary();
            _ = error.ToString();
        }
    }

    private static bool Filter()
    {
        Ordinary();
        return true;
    }

    [UnmanagedCallersOnly]
    private static void Callback()
    {
        ChurnSuppressed(Bytes);
        Churn(Bytes);
    }

    private static void Plugin()
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        Type copy = context.LoadFromAssemblyPath(typeof(Program).Assembly.Location).GetType(typeof(Program).FullName!)!;
        copy.GetMethod(nameof(Ordinary), BindingFlags.Static | BindingFlags.NonPublic)!.Invoke(null, null);
        context.Unload();
        lock (Unloading)
        {
            Unloading.RemoveAll(earlier => !earlier.IsAlive);
            Unloading.Add(new WeakReference(context, trackResurrection: true));
        }

        Thread.Sleep(20);
    }

    private static void Collect()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: Random.Shared.Next(2) == 0, compacting: true);
        Thread.Sleep(30);
    }

    [DllImport("blocks", EntryPoint = "blocks_churn")]
    private static extern void Churn(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_churn")]
    [SuppressGCTransition]
    private static extern void ChurnSuppressed(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_churn_locked")]
    private static extern void ChurnLocked(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_churn_mapping")]
    private static extern void ChurnMapping(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_churn_in_handler")]
    private static extern void ChurnInHandler();

    [DllImport("blocks", EntryPoint = "blocks_call_back")]
    private static extern void CallBack(delegate* unmanaged<void> callback, nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_call_back_on_new_thread")]
    private static extern void CallBackOnNewThread(delegate* unmanaged<void> callback);

    private sealed class Finalized
    {
        ~Finalized() => Churn(Bytes);
    }
}
