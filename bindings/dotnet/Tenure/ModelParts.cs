namespace Tenure;

public sealed record ModelOptions
{
    /// <summary>A first guess, such as "90M" or "host=200M,cuda:0=4G".</summary>
    public string? Size { get; init; }

    /// <summary>Without a size, the guess is made from this file or folder.</summary>
    public string? File { get; init; }

    /// <summary>Once loaded, it is not evicted.</summary>
    public bool Pinned { get; init; }

    /// <summary>It is unloaded after this long without a lease.</summary>
    public TimeSpan? IdleTimeout { get; init; }
}

/// <summary>Of one model or of all, in one space.</summary>
public sealed class ModelStats
{
    private readonly RawModelStats raw;

    internal ModelStats(in RawModelStats raw) => this.raw = raw;

    /// <summary>Copies in memory.</summary>
    public int Loaded => raw.Loaded;

    /// <summary>What counts against the budget now.</summary>
    public long LiveBytes => raw.LiveBytes;

    /// <summary>The part of that which failed unloads have left.</summary>
    public long UnreturnedBytes => raw.UnreturnedBytes;

    /// <summary>As learned so far.</summary>
    public long SizeBytes => raw.SizeBytes;

    /// <summary>Of a load.</summary>
    public long PeakBytes => raw.PeakBytes;
    public long? BudgetBytes => raw.BudgetBytes < 0 ? null : raw.BudgetBytes;
    public long Hits => raw.Hits;
    public long Waits => raw.Waits;
    public long Loads => raw.Loads;
    public long Evictions => raw.Evictions;
    public long Failures => raw.Failures;
    public TimeSpan LoadTime => TimeSpan.FromTicks(raw.LoadNanoseconds / 100);
    public TimeSpan WaitTime => TimeSpan.FromTicks(raw.WaitNanoseconds / 100);
}

/// <summary>Keeps one or several models loaded until it is disposed. No model may be used, or kept, after that.</summary>
public sealed class ModelLease<T> : IDisposable
{
    private readonly ulong handle;
    private T[]? models;

    internal ModelLease(ulong handle, ReadOnlySpan<IntPtr> objects)
    {
        this.handle = handle;
        models = new T[objects.Length];
        for (int at = 0; at < objects.Length; at++)
        {
            models[at] = (T)Recipe.ModelAt(objects[at]);
        }
    }

    public T Model => this[0];

    /// <summary>In the order of the names.</summary>
    public T this[int index] => (models ?? throw new ObjectDisposedException(null, "The lease was disposed."))[index];

    public void Dispose()
    {
        models = null;
        Errors.Ignore(tenure_models_release(handle));
    }
}
