namespace Tenure.Tests;

internal static class ModelsTests
{
    private static readonly List<Func<object>> HealthChecks = new();

    // The guesses are far more than is ever measured, so they stand.
    private static readonly ModelOptions Options = new() { Size = "10G" };

    public static void AnIdleModelIsDisposedToMakeRoomAndTheHeapIsNotBlamed()
    {
        using var models = new Models<MemoryStream>("15G");
        models.Add("a", () => new MemoryStream(Enumerable.Repeat((byte)1, 32 << 20).ToArray()), Options);
        models.Add("b", () => new MemoryStream(), Options);
        MemoryStream first = Use(models, "a");
        Expect.True(ReferenceEquals(first, Use(models, "a")) && first.CanRead);
        Use(models, "b");
        Expect.True(!first.CanRead);
        ModelStats stats = models.Stats("a");
        Expect.Same(new[] { stats.Hits, stats.Loads, stats.Evictions, stats.Failures }, 1, 1, 1, 0);
    }

    public static void ARefusalNamesTheLease()
    {
        using Models<string> models = Three();
        int line = Expect.Line() + 1;
        ModelLease<string> both = models.Lease(new[] { "0", "1" });
        Expect.Equal("1", both[1]);
        Expect.Contains($"taken at ModelsTests.cs:{line}", Expect.Throws<NativeOutOfMemoryException>(() => models.Lease("2", TimeSpan.Zero)).Message);
        both.Dispose();
        both.Dispose();
        Expect.Throws<ObjectDisposedException>(() => _ = both.Model);
        Expect.Throws<InvalidArgumentException>(() => models.Lease(Array.Empty<string>()));
        Expect.Equal("2", Use(models, "2"));
    }

    public static void AClosureFailsTheUnloadAndIsNamed()
    {
        using var models = new Models<object>("15G");
        models.Add("a", () =>
        {
            var model = new List<int>();
            HealthChecks.Add(() => model);
            return model;
        }, Options);
        models.Lease("a").Dispose();
        Expect.Contains("still alive: held by static ModelsTests.HealthChecks -> [*]", Expect.Throws<StillHeldException>(() => models.Unload("a")).Message);
        Expect.Equal(10L << 30, models.Stats().UnreturnedBytes);
        HealthChecks.Clear();
        models.Unload("a", TimeSpan.FromMinutes(1));
        Expect.Equal(0, models.Stats().LiveBytes);
    }

    public static void ALoadersExceptionIsTheInnerOne()
    {
        using var models = new Models<string>("15G");
        var thrown = new IOException("no such file");
        models.Add("a", () => Task.FromException<string>(thrown), Options);
        models.Add("nested", () => Use(models, "a"), Options);
        Expect.Equal<Exception?>(thrown, Expect.Throws<LoadFailedException>(() => Use(models, "a")).InnerException);
        Expect.Contains("cannot lease model \"a\"", Expect.Throws<LoadFailedException>(() => Use(models, "nested")).Message);
        Expect.Equal(0, models.Stats().LiveBytes);
    }

    public static async Task AWaitEndsByTimeOrCancellationAndTheLoadGoesOn()
    {
        await using var models = new Models<string>("15G");
        var gate = new TaskCompletionSource<string>();
        models.Add("a", () => gate.Task, Options);
        Expect.Throws<TimedOutException>(() => models.LeaseAsync("a", TimeSpan.FromMilliseconds(10)).AsTask().GetAwaiter().GetResult());
        using var cancellation = new CancellationTokenSource();
        Task cancelled = models.LeaseAsync("a", cancellation: cancellation.Token).AsTask();
        cancellation.Cancel();
        Expect.Throws<OperationCanceledException>(() => cancelled.GetAwaiter().GetResult());
        gate.SetResult("a");
        (await models.LeaseAsync("a")).Dispose();
        Expect.Contains("idle", models.Why());
        Expect.Equal(1, models.Stats().Loads);
    }

    public static async Task TheOldVersionGoesWithItsLastLease()
    {
        using var models = new Models<string>("25G");
        var unloaded = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        models.Add("a", () => "old", Options, _ => unloaded.SetResult());
        using (ModelLease<string> old = models.Lease("a"))
        {
            models.Replace("a", () => "new", Options);
            Expect.Equal(("new", "old", false), (Use(models, "a"), old.Model, unloaded.Task.IsCompleted));
        }
        await unloaded.Task;
    }

    public static async Task ManyTasksShareThreeModels()
    {
        using Models<string> models = Three();
        string[] names = Enumerable.Range(0, 300).Select(request => $"{request % 3}").ToArray();
        string[] answers = await Task.WhenAll(names.Select(async name =>
        {
            using ModelLease<string> lease = await models.LeaseAsync(name);
            await Task.Yield();
            return lease.Model;
        }));
        Expect.Same(answers, names);
    }

    private static Models<string> Three()
    {
        var models = new Models<string>("25G");
        foreach (string name in new[] { "0", "1", "2" })
        {
            models.Add(name, () => name, Options);
        }
        return models;
    }

    private static T Use<T>(Models<T> models, string name) where T : notnull
    {
        using ModelLease<T> lease = models.Lease(name);
        return lease.Model;
    }
}
