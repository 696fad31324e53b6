using System.Collections.Concurrent;

namespace Tenure;

/// <summary>Loads models on demand, and unloads idle ones to stay under a budget. It is thread-safe. Dispose it when you are done.</summary>
/// <remarks>Loaders and unloaders run on tenure's thread. Without an unloader, a model that is disposable is disposed.</remarks>
public sealed class Models<T> : IDisposable, IAsyncDisposable where T : notnull
{
    private const uint DefaultMilliseconds = 60_000;
    private const uint Replaces = 2;

    private readonly ulong handle;
    private readonly ConcurrentDictionary<string, Recipe> recipes = new();

    /// <param name="budget">A size, as in "2G"; a share of the container's limit, as in "60%"; or both, as in "host=2G,cuda:0=90%".</param>
    /// <param name="name">For reports.</param>
    public unsafe Models(string budget, string? name = null)
    {
        // It starts the binding, which keeps this assembly loaded.
        GC.KeepAlive(Scope.Process);
        ulong made;
        fixed (byte* rawBudget = Arguments.Utf8(Arguments.Required(budget), nameof(budget)), rawName = Arguments.Utf8(name))
        {
            Errors.Check(tenure_models_create(rawName, rawBudget, &made));
        }
        handle = made;
    }

    /// <summary>It loads nothing yet.</summary>
    public void Add(
        string name, Func<T> load, ModelOptions? options = null, Action<T>? unload = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Enter(name, Arguments.Required(load), options, unload, 0, Sites.At(line, file, member));

    /// <summary>It loads nothing yet.</summary>
    public void Add(
        string name, Func<Task<T>> load, ModelOptions? options = null, Action<T>? unload = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Enter(name, Blocking(Arguments.Required(load)), options, unload, 0, Sites.At(line, file, member));

    /// <summary>Later leases get this version, and the old one is unloaded when its last lease ends. A pin carries over.</summary>
    public void Replace(
        string name, Func<T> load, ModelOptions? options = null, Action<T>? unload = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Enter(name, Arguments.Required(load), options, unload, Replaces, Sites.At(line, file, member));

    /// <summary>Later leases get this version, and the old one is unloaded when its last lease ends. A pin carries over.</summary>
    public void Replace(
        string name, Func<Task<T>> load, ModelOptions? options = null, Action<T>? unload = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Enter(name, Blocking(Arguments.Required(load)), options, unload, Replaces, Sites.At(line, file, member));

    /// <summary>Once loaded, a pinned model is not evicted.</summary>
    public unsafe void Pin(string name, bool pinned = true)
    {
        fixed (byte* raw = Arguments.Utf8(Arguments.Required(name), nameof(name)))
        {
            Errors.Check(tenure_models_pin(handle, raw, pinned ? 1 : 0));
        }
    }

    /// <summary>Gives the model, once there is room and it is loaded. The timeout is a minute unless you give one.</summary>
    /// <exception cref="NativeOutOfMemoryException">There was no room in time. It says what is in the way.</exception>
    /// <exception cref="TimedOutException">The load has not ended. It goes on.</exception>
    /// <exception cref="LoadFailedException">The inner exception is the loader's.</exception>
    public ModelLease<T> Lease(
        string name, TimeSpan? timeout = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Acquire(MemoryMarshal.CreateReadOnlySpan(ref name, 1), stackalloc IntPtr[1], timeout, Sites.At(line, file, member));

    /// <summary>All at once or none, so it cannot deadlock.</summary>
    public ModelLease<T> Lease(
        IEnumerable<string> names, TimeSpan? timeout = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        string[] all = Arguments.Required(names).ToArray();
        return Acquire(all, new IntPtr[all.Length + 1], timeout, Sites.At(line, file, member));
    }

    /// <summary>Like <see cref="Lease(string, TimeSpan?, int, string, string)"/>, but no thread waits.</summary>
    public ValueTask<ModelLease<T>> LeaseAsync(
        string name, TimeSpan? timeout = null, CancellationToken cancellation = default,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        AcquireAsync(new[] { name }, timeout, Sites.At(line, file, member), cancellation);

    /// <summary>All at once or none, so it cannot deadlock.</summary>
    public ValueTask<ModelLease<T>> LeaseAsync(
        IEnumerable<string> names, TimeSpan? timeout = null, CancellationToken cancellation = default,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        AcquireAsync(Arguments.Required(names).ToArray(), timeout, Sites.At(line, file, member), cancellation);

    /// <summary>Unloads it now. A later lease loads it again.</summary>
    /// <exception cref="StillHeldException">The model or its memory has not gone within the timeout. It has the cause.</exception>
    public unsafe void Unload(string name, TimeSpan timeout = default)
    {
        fixed (byte* raw = Arguments.Utf8(Arguments.Required(name), nameof(name)))
        {
            Errors.Check(tenure_models_unload(handle, raw, Arguments.Milliseconds(timeout)));
        }
    }

    /// <summary>What counts against the budget, and what holds each.</summary>
    public unsafe Report Why()
    {
        IntPtr report;
        Errors.Check(tenure_models_why(handle, &report));
        return Report.Take(report);
    }

    /// <summary>Of one model, or of all.</summary>
    public unsafe ModelStats Stats(string? name = null, Space space = default)
    {
        RawModelStats stats = Sized<RawModelStats>();
        fixed (byte* raw = Arguments.Utf8(name))
        {
            Errors.Check(tenure_models_stats(handle, raw, space.Number, &stats));
        }
        return new ModelStats(stats);
    }

    /// <summary>A model that is still leased, or whose loader has stalled, is unloaded when that ends.</summary>
    public void Dispose()
    {
        Errors.Ignore(tenure_models_close(handle));
        recipes.Clear();
    }

    public ValueTask DisposeAsync() => new(Task.Run(Dispose));

    private static Func<T> Blocking(Func<Task<T>> load) => () => load().GetAwaiter().GetResult();

    private static uint Milliseconds(TimeSpan? timeout) => timeout is { } time ? Arguments.Milliseconds(time, nameof(timeout)) : DefaultMilliseconds;

    private void Enter(string name, Func<T> load, ModelOptions? options, Action<T>? unload, uint flags, uint site)
    {
        var recipe = new Recipe(() => load(), unload is null ? null : model => unload((T)model));
        recipe.Register(handle, name, options, flags, site);
        recipes[name] = recipe;
    }

    private ModelLease<T> Acquire(ReadOnlySpan<string> names, Span<IntPtr> objects, TimeSpan? timeout, uint site)
    {
        if (!ModelRequest.Ask(handle, names, Milliseconds(timeout), site, null, objects, out ulong lease))
        {
            Await(lease, objects);
        }
        return new ModelLease<T>(lease, objects[..names.Length]);
    }

    private async ValueTask<ModelLease<T>> AcquireAsync(string[] names, TimeSpan? timeout, uint site, CancellationToken cancellation)
    {
        cancellation.ThrowIfCancellationRequested();
        var decided = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        var objects = new IntPtr[names.Length + 1];
        if (!ModelRequest.Ask(handle, names, Milliseconds(timeout), site, decided, objects, out ulong lease))
        {
            try
            {
                await decided.Task.WaitAsync(cancellation).ConfigureAwait(false);
            }
            catch (OperationCanceledException)
            {
                Errors.Ignore(tenure_models_release(lease));
                throw;
            }
            Await(lease, objects);
        }
        return new ModelLease<T>(lease, objects.AsSpan(0, names.Length));
    }

    private void Await(ulong lease, Span<IntPtr> objects)
    {
        try
        {
            ModelRequest.Await(lease, objects);
        }
        catch (LoadFailedException failed) when (recipes.TryGetValue(failed.Report.Entries[0].Name, out Recipe? recipe))
        {
            throw new LoadFailedException(failed.Report, recipe.Failure);
        }
    }
}
