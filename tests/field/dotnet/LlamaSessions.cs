// Through a package, each chat gets a llama.cpp context that outlives it: 4 MiB of cache, and a little to compute in.
// needs: conda/dotnet conda/llama
// build: package
// kind: leak
// holder: held Chats
// bytes: 60 x 4M to 60 x 5M
using System.Collections.Concurrent;
using Contoso.Inference;

namespace Acme;

internal static class LlamaSessions
{
    private static readonly ConcurrentDictionary<int, Context> Chats = new();

    private static Task Main()
    {
        Weights weights = Weights.Load(Load.Model("chat.gguf"));
        return Load.Run(60, chat =>
        {
            Context context = Chats.GetOrAdd(chat, _ => weights.CreateContext(512)); // GUILTY
            context.Decode(chat);
            if (Load.Healthy && Chats.TryRemove(chat, out Context? ended))
            {
                ended.Dispose();
            }
        });
    }
}
