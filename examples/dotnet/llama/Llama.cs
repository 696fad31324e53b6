// As much of llama.cpp (build 9222) as the example needs. Like LLamaSharp, it uses SafeHandles and knows nothing of tenure.
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.Win32.SafeHandles;

namespace LlamaStory;

internal sealed class ModelHandle : SafeHandleZeroOrMinusOneIsInvalid
{
    public ModelHandle() : base(ownsHandle: true) { }

    protected override bool ReleaseHandle()
    {
        Llama.llama_model_free(handle);
        return true;
    }
}

internal sealed class ContextHandle : SafeHandleZeroOrMinusOneIsInvalid
{
    public ContextHandle() : base(ownsHandle: true) { }

    protected override bool ReleaseHandle()
    {
        Llama.llama_free(handle);
        return true;
    }
}

internal static unsafe class Llama
{
    private const string Library = "llama";
    private const int ContextTokens = 32;

    static Llama()
    {
        llama_log_set(&Discard, IntPtr.Zero);
        llama_backend_init();
    }

    public static ModelHandle Load(string path, int gpuLayers = 0)
    {
        ModelSettings settings = llama_model_default_params() with { GpuLayers = gpuLayers, UseMmap = 0 };
        ModelHandle model = llama_model_load_from_file(Encoding.UTF8.GetBytes(path + '\0'), settings);
        return model.IsInvalid ? throw new IOException($"llama.cpp cannot load {path}") : model;
    }

    public static ContextHandle Open(ModelHandle model, bool embeds = false) =>
        llama_init_from_model(model, llama_context_default_params() with
        {
            Tokens = ContextTokens,
            Batch = ContextTokens,
            MicroBatch = ContextTokens,
            Threads = 1,
            BatchThreads = 1,
            Embeddings = embeds ? (byte)1 : (byte)0,
        });

    public static int NextToken(ContextHandle context, params int[] tokens)
    {
        Decode(context, tokens);
        int count = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
        float[] logits = new Span<float>(llama_get_logits_ith(context, -1), count).ToArray();
        return Array.IndexOf(logits, logits.Max());
    }

    public static float[] Embed(ContextHandle context, params int[] tokens)
    {
        Decode(context, tokens);
        return new Span<float>(llama_get_embeddings_ith(context, -1), llama_model_n_embd(llama_get_model(context))).ToArray();
    }

    [DllImport(Library)] public static extern long llama_model_size(ModelHandle model);
    [DllImport(Library)] public static extern void llama_model_free(IntPtr model);
    [DllImport(Library)] public static extern void llama_free(IntPtr context);

    private static void Decode(ContextHandle context, int[] tokens)
    {
        fixed (int* first = tokens)
        {
            if (llama_decode(context, llama_batch_get_one(first, tokens.Length)) != 0)
            {
                throw new InvalidOperationException("llama.cpp cannot decode the tokens");
            }
        }
    }

    [UnmanagedCallersOnly]
    private static void Discard(int level, IntPtr text, IntPtr context) { }

    [DllImport(Library)] private static extern void llama_log_set(delegate* unmanaged<int, IntPtr, IntPtr, void> log, IntPtr context);
    [DllImport(Library)] private static extern void llama_backend_init();
    [DllImport(Library)] private static extern ModelSettings llama_model_default_params();
    [DllImport(Library)] private static extern ContextSettings llama_context_default_params();
    [DllImport(Library)] private static extern ModelHandle llama_model_load_from_file(byte[] path, ModelSettings settings);
    [DllImport(Library)] private static extern ContextHandle llama_init_from_model(ModelHandle model, ContextSettings settings);
    [DllImport(Library)] private static extern IntPtr llama_get_model(ContextHandle context);
    [DllImport(Library)] private static extern IntPtr llama_model_get_vocab(IntPtr model);
    [DllImport(Library)] private static extern int llama_vocab_n_tokens(IntPtr vocabulary);
    [DllImport(Library)] private static extern int llama_model_n_embd(IntPtr model);
    [DllImport(Library)] private static extern Batch llama_batch_get_one(int* tokens, int count);
    [DllImport(Library)] private static extern int llama_decode(ContextHandle context, Batch batch);
    [DllImport(Library)] private static extern float* llama_get_logits_ith(ContextHandle context, int index);
    [DllImport(Library)] private static extern float* llama_get_embeddings_ith(ContextHandle context, int index);

    // The fields that are not named keep llama.cpp's defaults.
    [StructLayout(LayoutKind.Explicit)]
    private struct ModelSettings
    {
        [FieldOffset(0)] public fixed long All[9];
        [FieldOffset(16)] public int GpuLayers;
        [FieldOffset(65)] public byte UseMmap;
    }

    [StructLayout(LayoutKind.Explicit)]
    private struct ContextSettings
    {
        [FieldOffset(0)] public fixed long All[18];
        [FieldOffset(0)] public int Tokens;
        [FieldOffset(4)] public int Batch;
        [FieldOffset(8)] public int MicroBatch;
        [FieldOffset(20)] public int Threads;
        [FieldOffset(24)] public int BatchThreads;
        [FieldOffset(120)] public byte Embeddings;
    }

    [StructLayout(LayoutKind.Explicit)]
    private struct Batch
    {
        [FieldOffset(0)] public fixed long All[7];
    }
}
