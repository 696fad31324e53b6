// Usage: Contexts MODEL leak|fixed|drop [TOKENS]. With TOKENS it only generates, as fast as it can.
using LlamaStory;

namespace Contexts;

internal static class Program
{
    private const int Rounds = 60;

    private static void Main(string[] arguments)
    {
        ModelHandle model = Llama.Load(arguments[0]); // model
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
