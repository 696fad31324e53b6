// llama.cpp, build 9222. As in LLamaSharp, a context holds a reference to its model's SafeHandle.
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Contoso.Inference;

public sealed class Weights() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    public static Weights Load(string path)
    {
        Llama.llama_backend_init();
        var settings = Llama.llama_model_default_params() with { GpuLayers = 0 };
        Weights weights = Llama.llama_model_load_from_file(path, settings);
        return weights.IsInvalid ? throw new IOException($"cannot load {path}") : weights;
    }

    public Context CreateContext(int tokens)
    {
        var settings = Llama.llama_context_default_params()
            with { Tokens = tokens, Batch = 8, MicroBatch = 8, Threads = 1 };
        Context context = Llama.llama_init_from_model(this, settings);
        bool added = false;
        DangerousAddRef(ref added);
        context.Weights = this;
        return context;
    }

    protected override bool ReleaseHandle()
    {
        Llama.llama_model_free(handle);
        return true;
    }
}

public sealed class Context() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    internal Weights? Weights { get; set; }

    public unsafe void Decode(int token)
    {
        if (Llama.llama_decode(this, Llama.llama_batch_get_one(&token, 1)) != 0)
        {
            throw new InvalidOperationException("cannot decode");
        }
    }

    protected override bool ReleaseHandle()
    {
        Llama.llama_free(handle);
        Weights?.DangerousRelease();
        return true;
    }
}

internal static unsafe class Llama
{
    [DllImport("llama")] public static extern void llama_backend_init();
    [DllImport("llama")] public static extern ModelSettings llama_model_default_params();
    [DllImport("llama")] public static extern ContextSettings llama_context_default_params();
    [DllImport("llama")] public static extern Weights llama_model_load_from_file(string path, ModelSettings settings);
    [DllImport("llama")] public static extern Context llama_init_from_model(Weights model, ContextSettings settings);
    [DllImport("llama")] public static extern Batch llama_batch_get_one(int* tokens, int count);
    [DllImport("llama")] public static extern int llama_decode(Context context, Batch batch);
    [DllImport("llama")] public static extern void llama_free(IntPtr context);
    [DllImport("llama")] public static extern void llama_model_free(IntPtr model);

    // Whole lets the fields that have no name here keep their defaults.
    [StructLayout(LayoutKind.Explicit)]
    public struct ModelSettings
    {
        [FieldOffset(0)] public fixed byte Whole[72];
        [FieldOffset(16)] public int GpuLayers;
    }

    [StructLayout(LayoutKind.Explicit)]
    public struct ContextSettings
    {
        [FieldOffset(0)] public fixed byte Whole[144];
        [FieldOffset(0)] public int Tokens;
        [FieldOffset(4)] public int Batch;
        [FieldOffset(8)] public int MicroBatch;
        [FieldOffset(20)] public int Threads;
    }

    public struct Batch
    {
        public fixed byte Whole[56];
    }
}
