namespace Tenure;

/// <summary>A tensor, and the operation that computes it.</summary>
public sealed record PlanNode(long Bytes)
{
    public string? Name { get; init; }
    public int Slot { get; init; }
    public int Alignment { get; init; }

    /// <summary>The nodes that it reads.</summary>
    public IReadOnlyList<int> Sources { get; init; } = Array.Empty<int>();

    /// <summary>Those of them that the result may overwrite, if nothing else needs them.</summary>
    public IReadOnlyList<int> InPlace { get; init; } = Array.Empty<int>();

    /// <summary>It is written before the first node runs.</summary>
    public bool IsInput { get; init; }

    /// <summary>It is read after the last node ran. Any other node ends with its last reader.</summary>
    public bool IsOutput { get; init; }

    /// <summary>Its bytes are those of this node, from <see cref="ViewOffset"/> on.</summary>
    public int? ViewOf { get; init; }
    public long ViewOffset { get; init; }
}

public enum Fit { Fits, ProvenNotToFit, NotFoundInTime }

/// <summary>A slot that shares an earlier one's allocation has no bytes or chunks, so a sum counts each once.</summary>
public sealed record PlanNeed
{
    private readonly RawPlanNeed raw;

    internal PlanNeed(in RawPlanNeed raw) => this.raw = raw;

    public Space Space => new(raw.Space);
    public int FirstSlot => raw.FirstSlot;
    public Fit Fit => (Fit)raw.Fit;

    /// <summary>It is proven that no plan needs less.</summary>
    public bool IsOptimal => raw.Optimal != 0;
    public int ChunkCount => raw.ChunkCount;
    public long RequiredBytes => raw.RequiredBytes;
    public long LowerBoundBytes => raw.LowerBoundBytes;

    /// <summary>How this slot fared in the latest Reserve. Null if there was none since the plan was solved.</summary>
    public Status? ReserveStatus => raw.Attempted == 0 ? null : (Status)raw.Status;
    public long ReusedBytes => raw.ReusedBytes;
    public long RefusedBytes => raw.RefusedBytes;
}

public sealed class PlanPlace
{
    private readonly RawPlanPlace raw;

    internal PlanPlace(in RawPlanPlace raw, NativeObject? chunk)
    {
        this.raw = raw;
        Chunk = chunk;
    }

    public int FirstSlot => raw.FirstSlot;
    public int ChunkIndex => raw.Chunk;

    /// <summary>In the chunk.</summary>
    public long Offset => raw.Offset;

    /// <summary>It belongs to the arena. Null unless the latest Reserve succeeded and the chunk has bytes.</summary>
    public NativeObject? Chunk { get; }

    /// <summary>The chunk, if it is tenure's own memory and not a <see cref="ChunkAllocator"/>'s.</summary>
    public NativeBuffer? Buffer => Chunk as NativeBuffer;
}
