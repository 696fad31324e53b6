namespace Tenure;

[Flags]
internal enum BufferFlags : uint
{
    Zeroed = 1,
    LongLived = 2,
    Mirrored = 4,
    PinnedMirror = 8,
    Encoded = 16,
    IsView = 0x100,
    IsCollected = 0x200,
    HasHostSide = 0x400,
    HostIsCurrent = 0x800,
    DeviceIsCurrent = 0x1000,
}

public sealed record BufferOptions
{
    public Space Space { get; init; }
    public bool Zeroed { get; init; }

    /// <summary>A hint for the allocator.</summary>
    public bool LongLived { get; init; }

    /// <summary>A power of two up to 2 MiB. You get at least 64.</summary>
    public int Alignment { get; init; }

    /// <summary>A device buffer with a second side in host memory, which leases keep current.</summary>
    public bool Mirrored { get; init; }

    /// <summary>With <see cref="Mirrored"/>: the host side is pinned memory.</summary>
    public bool PinnedMirror { get; init; }

    /// <summary>It has a length of its own, up to its capacity: see <see cref="NativeBuffer.SetEncoding"/>.</summary>
    public bool Encoded { get; init; }

    /// <summary>The memory is taken and given back in this stream's order.</summary>
    public CudaStream? Stream { get; init; }

    internal BufferFlags Flags =>
        (Zeroed ? BufferFlags.Zeroed : 0) | (LongLived ? BufferFlags.LongLived : 0) | (Mirrored ? BufferFlags.Mirrored : 0) |
        (PinnedMirror ? BufferFlags.PinnedMirror : 0) | (Encoded ? BufferFlags.Encoded : 0);
}

public sealed record AdoptOptions
{
    public Space Space { get; init; }

    /// <summary>The size is exact. Otherwise reports label it as declared.</summary>
    public bool Measured { get; init; }

    /// <summary>It is used up, and the size is then charged even if that overdraws a budget.</summary>
    public Reservation? Reservation { get; init; }

    /// <summary>For what must die on a certain thread: the destructor is posted here.</summary>
    public SynchronizationContext? Executor { get; init; }
}

/// <summary>What a workspace does with a buffer that its block has no room for.</summary>
public enum Overflow
{
    /// <summary>Takes it from the pool, and has a large enough block from the next cycle on.</summary>
    Grow,
    /// <summary>Takes it from the pool.</summary>
    Spill,
    Fail,
}

public sealed record WorkspaceOptions
{
    public Space Space { get; init; }
    public Overflow Overflow { get; init; }

    /// <summary>The block's first size, and its least.</summary>
    public ByteSize Size { get; init; }

    /// <summary>It grows in this many first cycles, whatever <see cref="Overflow"/> says.</summary>
    public int LearningCycles { get; init; }

    /// <summary>A new cycle may reuse the block while this stream's work on it is still queued.</summary>
    public CudaStream? Stream { get; init; }
}
