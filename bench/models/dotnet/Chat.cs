using System.Runtime.InteropServices;
using LlamaStory;

namespace Serve;

/// <summary>A model with a context. It counts a use after its disposal, which the engine would crash on.</summary>
internal sealed class Chat : IDisposable
{
    public static int Loads, StaleUses;

    private readonly ModelHandle model;
    private readonly ContextHandle context;

    public Chat(string file)
    {
        model = Llama.Load(file);
        context = Llama.Open(model);
        Interlocked.Increment(ref Loads);
    }

    public void Run()
    {
        lock (model)
        {
            if (model.IsClosed)
            {
                Interlocked.Increment(ref StaleUses);
                throw new ObjectDisposedException(nameof(Chat));
            }
            llama_memory_clear(llama_get_memory(context), 0);
            Llama.NextToken(context, 1);
        }
    }

    public void Dispose()
    {
        lock (model)
        {
            context.Dispose();
            model.Dispose();
        }
    }

    [DllImport("llama")] private static extern IntPtr llama_get_memory(ContextHandle context);
    [DllImport("llama")] private static extern void llama_memory_clear(IntPtr memory, byte data);
}
