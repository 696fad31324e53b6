// Through a package, a model is swapped three times. Disposing the old one frees nothing, since a chat still has it.
// needs: conda/dotnet conda/llama
// build: package
// kind: held-after-close or duplicate-model
// holder: held Chats
// bytes: 3 x 44M to 4 x 44M
using Contoso.Inference;

namespace Acme;

internal static class LlamaSwap
{
    private static readonly Dictionary<int, Context> Chats = [];
    private static Weights? weights;

    private static Weights Swap()
    {
        if (Load.Healthy)
        {
            Chats.Values.ToList().ForEach(context => context.Dispose());
            Chats.Clear();
        }
        weights?.Dispose();
        return weights = Weights.Load(Load.Model("chat.gguf")); // GUILTY
    }

    private static Task Main() => Load.Run(40, request =>
    {
        int chat = request / 10;
        if (!Chats.ContainsKey(chat))
        {
            Chats[chat] = Swap().CreateContext(256);
        }
        Chats[chat].Decode(request);
    });
}
