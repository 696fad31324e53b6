// Usage: Offloaded MODEL forget|fixed|held. All layers are on the GPU, and llama.cpp's log goes to standard error.
using System.Runtime.InteropServices;
using LlamaStory;

namespace Offloaded;

// As LLamaSharp's context does, it keeps its model from being freed.
internal sealed class Chat
{
    public Chat(ModelHandle model)
    {
        bool added = false;
        model.DangerousAddRef(ref added);
        Model = model;
        Context = Llama.Open(model);
    }

    public ModelHandle Model { get; }

    public ContextHandle Context { get; }
}

internal static class Program
{
    private const int Rounds = 40;
    private static readonly List<Chat> Chats = new();

    private static void Main(string[] arguments)
    {
        ModelHandle model = Llama.Load(arguments[0], gpuLayers: 99);
        llama_log_set(IntPtr.Zero, IntPtr.Zero);
        if (arguments[1] == "held")
        {
            Chats.Add(new Chat(model));
            model.Dispose();
            Thread.Sleep(4000);
            return;
        }

        for (int round = 0; round < Rounds; round++)
        {
            ContextHandle context = Llama.Open(model); // context
            if (arguments[1] == "forget" && round % 2 == 0)
            {
                context.SetHandleAsInvalid();
            }

            context.Dispose();
            Thread.Sleep(80);
        }

        Console.WriteLine(Rounds / 2);
        GC.KeepAlive(model);
    }

    [DllImport("llama")] private static extern void llama_log_set(IntPtr log, IntPtr context);
}
