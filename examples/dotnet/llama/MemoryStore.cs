namespace LlamaStory;

/// <summary>Remembers text as embeddings. It makes them with a context of its own, so it needs the weights too.</summary>
internal sealed class MemoryStore : IDisposable
{
    private readonly ContextHandle embedder;
    private readonly List<float[]> vectors = new();

    public MemoryStore(ModelHandle model) => embedder = Llama.Open(model, embeds: true);

    /// <summary>Returns how many numbers the embedding has.</summary>
    public int Remember(params int[] tokens)
    {
        vectors.Add(Llama.Embed(embedder, tokens));
        return vectors[^1].Length;
    }

    public void Dispose() => embedder.Dispose();
}
