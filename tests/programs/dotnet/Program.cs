// Usage: Contexts MODEL leak|fixed|drop|late [TOKENS]. With TOKENS it only generates, as fast as it can.
using System.Runtime.InteropServices;
using LlamaStory;

namespace Contexts;

internal static class Program
{
    private const int Rounds = 60;

    private static void Main(string[] arguments)
    {
        ModelHandle model = Llama.Load(arguments[0]); // model
        if (arguments[1] == "late")
        {
            UseAfterDispose(model);
            return;
        }

        int tokens = arguments.Length > 2 ? int.Parse(arguments[2], System.Globalization.CultureInfo.InvariantCulture) : 1;
        for (int round = 0; round < Rounds; round++)
        {
            Summarize(model, tokens);
            Answer(model, forget: arguments[1] == "leak" && round % 4 == 0);
            if (arguments[1] == "drop" && round % 4 == 0)
            {
                // Only a collection frees it.
                _ = Llama.Open(model);
            }
            Thread.Sleep(arguments.Length > 2 ? 0 : 50);
        }

        Console.WriteLine(Rounds / 4);
    }

    private static void UseAfterDispose(ModelHandle model)
    {
        ContextHandle context = Llama.Open(model);
        IntPtr copy = context.DangerousGetHandle();
        int before = llama_n_batch(copy);
        context.Dispose();
        Console.WriteLine($"{before} {llama_n_batch(copy)}"); // late
    }

    [DllImport("llama")] private static extern int llama_n_batch(IntPtr context);

    private static void Summarize(ModelHandle model, int tokens)
    {
        using ContextHandle context = Llama.Open(model);
        for (int token = 1; tokens-- > 0;)
        {
            token = Llama.NextToken(context, token);
        }
    }

    private static void Answer(ModelHandle model, bool forget)
    {
        ContextHandle context = Llama.Open(model); // answer
        if (forget)
        {
            context.SetHandleAsInvalid();
        }

        context.Dispose();
    }
}
