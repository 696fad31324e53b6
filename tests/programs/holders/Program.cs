// Native memory under each kind of holder, a line for each.
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;
using Tenure;

namespace Holders;

internal sealed class Block : SafeHandleZeroOrMinusOneIsInvalid
{
    public Block(IntPtr address) : base(ownsHandle: true) => SetHandle(address);

    public void OnChanged() => GC.KeepAlive(this);

    protected override bool ReleaseHandle()
    {
        Marshal.FreeHGlobal(handle);
        return true;
    }
}

// It holds up the other finalizers, while the program goes on making garbage.
internal sealed class SlowFinalizer
{
    ~SlowFinalizer() => Thread.Sleep(15);
}

internal sealed record Session(Block State);

internal static class Program
{
    private const int Size = 256 << 10;
    private static readonly Dictionary<string, Session> Sessions = new();
    private static readonly List<long[]> Objects = new();
    private static readonly List<IntPtr> Batches = new();
    private static volatile object? passing;

    private static event Action? Changed;

    private static void Faults(int step, List<Block> local)
    {
        Sessions[$"user-{step}"] = new Session(new Block(Marshal.AllocHGlobal(Size))); // static
        Changed += new Block(Marshal.AllocHGlobal(Size)).OnChanged; // event
        local.Add(new Block(Marshal.AllocHGlobal(Size))); // local
        Marshal.AllocHGlobal(Size); // lost
    }

    private static void Managed()
    {
        for (int at = 0; at < 600; at++)
        {
            passing = new long[4096];
            Objects.Add(new long[100]);
        }
    }

    // One of twenty tests leaves a sampler of llama.cpp behind.
    private static void Checks()
    {
        for (int test = 0; test < 20; test++)
        {
            try
            {
                EngineCheck.Run(() =>
                {
                    Batches.Add(llama_sampler_init_greedy()); // sampler
                    if (test != 7)
                    {
                        llama_sampler_free(Batches[^1]);
                        Batches.RemoveAt(Batches.Count - 1);
                    }
                });
            }
            catch (EngineLeakException leak)
            {
                Console.WriteLine($"test {test}: {leak.Message}");
            }
        }
    }

    private static void Main(string[] arguments)
    {
        if (arguments[0] == "checks")
        {
            Checks();
            return;
        }

        var local = new List<Block>();
        for (int step = 0; step < 200; step++)
        {
            switch (arguments[0])
            {
                case "faults":
                    Faults(step, local);
                    break;
                case "slow_finalizers":
                    passing = new SlowFinalizer();
                    Managed();
                    break;
                case "managed":
                    Managed();
                    break;
                default:
                    passing = new Block(Marshal.AllocHGlobal(4 * Size)); // garbage
                    break;
            }

            Thread.Sleep(25);
        }

        Changed?.Invoke();
        GC.KeepAlive(local);
        GC.KeepAlive(passing);
    }

    [DllImport("llama")]
    private static extern IntPtr llama_sampler_init_greedy();

    [DllImport("llama")]
    private static extern void llama_sampler_free(IntPtr sampler);
}
