using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace NativeBlocks;

/// <summary>Loses native memory in each way that C# has.</summary>
internal static unsafe class Program
{
    private const int Bytes = 1 << 20;

    private static void Main()
    {
        byte[] text = new byte[Bytes];
        Array.Fill(text, (byte)'a', 0, Bytes - 1);
        for (int request = 0; request < 70; request++)
        {
            Serve(text);
            Framework.Pipeline.Run(200, Handle); // deep
            Thread.Sleep(50);
        }
    }

    [MethodImpl(MethodImplOptions.NoOptimization)]
    private static void Serve(byte[] text)
    {
        Touch(Marshal.AllocHGlobal(Bytes)); // AllocHGlobal
        Touch((nint)NativeMemory.AlignedAlloc(Bytes, 64)); // NativeMemory
        Touch(Make(Bytes)); // malloc
        Touch(Map(Bytes)); // mmap
        Touch(Copy(text)); // strdup
        NativeMemory.Free((void*)(Small() - 1));
        Touch(Small()); // second caller
        Touch(Reserve(Bytes)); // suppressed
    }

    // Once optimized, it keeps no frame pointer.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static nint Small() => Large() + 1;

    [MethodImpl(MethodImplOptions.NoOptimization | MethodImplOptions.NoInlining)]
    private static nint Large() => Make(Bytes + 1);

    [MethodImpl(MethodImplOptions.NoOptimization)]
    private static void Handle() => Touch(Make(Bytes));

    private static void Touch(nint block) => new Span<byte>((void*)block, Bytes).Fill(1);

    [DllImport("blocks", EntryPoint = "blocks_make")]
    private static extern nint Make(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_map")]
    private static extern nint Map(nuint bytes);

    [DllImport("blocks", EntryPoint = "blocks_copy")]
    private static extern nint Copy(byte[] text);

    [DllImport("blocks", EntryPoint = "blocks_reserve")]
    [SuppressGCTransition]
    private static extern nint Reserve(nuint bytes);
}
