// LlamaTenants BUDGET MODEL.gguf...: a llama.cpp model for each tenant.
using LlamaStory;
using Tenure;

string[] files = args[1..];

await using var models = new Models<ModelHandle>(args[0]);
foreach (string file in files)
{
    models.Add(file, () => Llama.Load(file), new ModelOptions { File = file });
}

int[] tokens = await Task.WhenAll(files.Concat(files).Select(async file =>
{
    using ModelLease<ModelHandle> lease = await models.LeaseAsync(file);
    using ContextHandle context = Llama.Open(lease.Model);
    return Llama.NextToken(context, 1, 2, 3);
}));

Console.WriteLine(string.Join("\n", tokens));
Console.WriteLine($"{models.Stats().Evictions} evictions");
