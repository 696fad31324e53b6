namespace Tenure;

/// <summary>Of a scope and its descendants in one space, with what is closed but held.</summary>
public sealed record Usage
{
    private readonly RawUsage raw;

    internal Usage(in RawUsage raw) => this.raw = raw;

    public long LiveCount => raw.LiveCount;
    public long LiveBytes => raw.LiveBytes;
    public long PeakBytes => raw.PeakBytes;

    /// <summary>Null without a budget.</summary>
    public long? LimitBytes => raw.LimitBytes < 0 ? null : raw.LimitBytes;
}

/// <summary>The first three add up to what tenure's pool has from the system or driver.</summary>
public sealed record SpaceFigures
{
    private readonly RawSpaceFigures raw;

    internal SpaceFigures(in RawSpaceFigures raw) => this.raw = raw;

    public long GeneralBytes => raw.GeneralBytes;
    public long WorkspaceBytes => raw.WorkspaceBytes;
    public long CachedBytes => raw.CachedBytes;
    public long PeakBytes => raw.PeakBytes;
}

public sealed record Traffic
{
    private readonly RawTraffic raw;

    internal Traffic(in RawTraffic raw) => this.raw = raw;

    public long Copies => raw.Copies;
    public long Bytes => raw.Bytes;

    /// <summary>What the finished copies took, by the device's clock.</summary>
    public TimeSpan Time => TimeSpan.FromTicks(raw.Nanoseconds / 100);
    public long BytesPerSecond => raw.BytesPerSecond;
}

public sealed record BufferInfo
{
    private readonly RawBufferInfo raw;

    internal BufferInfo(in RawBufferInfo raw) => this.raw = raw;

    public Space Space => new(raw.Space);
    public long Length => raw.Bytes;
    public long Capacity => raw.Capacity;
    public long DecodedBytes => raw.DecodedBytes;
    public ulong Encoding => raw.Encoding;
    public bool IsMirrored => Has(BufferFlags.Mirrored);
    public bool IsEncoded => Has(BufferFlags.Encoded);
    public bool IsView => Has(BufferFlags.IsView);
    public bool IsCollected => Has(BufferFlags.IsCollected);

    /// <summary>This and the next two are for mirrors.</summary>
    public bool HasHostSide => Has(BufferFlags.HasHostSide);
    public bool HostIsCurrent => Has(BufferFlags.HostIsCurrent);
    public bool DeviceIsCurrent => Has(BufferFlags.DeviceIsCurrent);

    private bool Has(BufferFlags flag) => ((BufferFlags)raw.Flags).HasFlag(flag);
}

public sealed record WorkspaceInfo
{
    private readonly RawWorkspaceInfo raw;

    internal WorkspaceInfo(in RawWorkspaceInfo raw) => this.raw = raw;

    public Space Space => new(raw.Space);

    /// <summary>Those that have ended.</summary>
    public long Cycles => raw.Cycles;
    public long CapacityBytes => raw.CapacityBytes;
    public long UsedBytes => raw.UsedBytes;
    public long SpilledBytes => raw.SpilledBytes;

    /// <summary>The block that the largest cycle would have needed.</summary>
    public long PeakBytes => raw.PeakBytes;
}
