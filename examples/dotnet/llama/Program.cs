// LlamaStory MODEL.gguf faulty|fixed: swaps models under a budget that has room for one.
using LlamaStory;
using Tenure;

if (args.Length != 2 || args[1] is not ("faulty" or "fixed") || !File.Exists(args[0]))
{
    Console.Error.WriteLine("usage: LlamaStory MODEL.gguf faulty|fixed");
    return 2;
}
long fileBytes = new FileInfo(args[0]).Length;
using var models = new Scope("models", budget: fileBytes * 3 / 2);
using var app = new Scope("app");

try
{
    for (int round = 1; round <= 20; round++)
    {
        Adopted<ModelHandle> weights = Load(args[0]);
        Adopted<ContextHandle> context = app.Adopt(weights.Use(model => Llama.Open(model)), "context"); // the context
        context.Retain(weights);
        Adopted<MemoryStore> store = app.Adopt(weights.Use(model => new MemoryStore(model)), "memory store"); // the store
        store.Retain(weights);

        // This frees nothing yet, and both holders go on working.
        if (weights.Close() == CloseResult.Held && round == 1)
        {
            Console.WriteLine(weights.Why());
        }
        int token = context.Use(chat => Llama.NextToken(chat, 1, 2, 3));
        int width = store.Use(memory => memory.Remember(1, 2, 3));

        if (args[1] == "fixed")
        {
            context.Dispose();
            store.Dispose();
            weights.Unload();
        }
        Console.WriteLine($"round {round}: token {token}, width {width}, live {models.LiveBytes}, resident {Environment.WorkingSet}");
    }
    return 0;
}
catch (NativeOutOfMemoryException refusal)
{
    Console.WriteLine(refusal.Message);
    return 1;
}

Adopted<ModelHandle> Load(string path)
{
    // The budget refuses here, before llama.cpp has allocated anything.
    using Reservation claim = models.Reserve(fileBytes);
    ModelHandle model = Llama.Load(path);
    return models.Adopt(model, "weights", Llama.llama_model_size(model), new AdoptOptions { Reservation = claim }); // the weights
}
