// The structs of include/tenure, field by field. Native code writes some of them.
#pragma warning disable CS0649

namespace Tenure.Interop;

internal unsafe struct RawFrame
{
    public uint Size, Language;
    public byte* Function, File;
    public uint Line, Reserved;
}

internal struct RawEntry
{
    public uint Size, Role, Parent, Kind, State, Accuracy, Space, Line;
    public ulong Handle;
    public long Count, Bytes, LimitBytes;
    public IntPtr Type, Name, Scope, Function, File;
}

internal struct RawUsage
{
    public uint Size;
    public long LiveCount, LiveBytes, PeakBytes, LimitBytes;
}

internal unsafe struct RawBufferOptions
{
    public uint Size, Site;
    public byte* Name;
    public uint Space, Flags;
    public ulong Alignment, Stream;
}

internal unsafe struct RawAdoptOptions
{
    public uint Size, Site;
    public byte* Name;
    public uint Space, Measured;
    public ulong Bytes;
    public IntPtr Context;
    public delegate* unmanaged<ulong, IntPtr, void> Executor;
    public ulong Reservation;
}

internal struct RawLease
{
    public uint Size, Space;
    public ulong Handle;
    public IntPtr Address;
    public long Bytes;
}

internal struct RawLeaseOptions
{
    public uint Size, Site, Access, Side;
    public ulong Stream;
}

internal struct RawBufferInfo
{
    public uint Size, Space, Flags;
    public long Bytes, Capacity, DecodedBytes;
    public ulong Encoding;
}

internal unsafe struct RawWorkspaceOptions
{
    public uint Size, Site;
    public byte* Name;
    public uint Space, Overflow;
    public ulong Bytes;
    public uint LearningCycles;
    public ulong Stream;
}

internal struct RawWorkspaceInfo
{
    public uint Size, Space;
    public long Cycles, CapacityBytes, UsedBytes, SpilledBytes, PeakBytes;
}

internal struct RawSpaceFigures
{
    public uint Size;
    public long GeneralBytes, WorkspaceBytes, CachedBytes, PeakBytes;
}

internal struct RawTraffic
{
    public uint Size;
    public long Copies, Bytes, Nanoseconds, BytesPerSecond;
}

internal unsafe struct RawPlanSlot
{
    public uint Size, Space;
    public ulong CapacityBytes, MaxChunkBytes;
    public delegate* unmanaged<ulong, IntPtr, IntPtr> Allocate;
    public delegate* unmanaged<IntPtr, IntPtr, int> Destroy;
    public IntPtr Context;
}

internal unsafe struct RawPlanBuffer
{
    public uint Size, Slot;
    public byte* Name;
    public ulong Bytes, Alignment;
    public long Lower, Upper;
}

internal unsafe struct RawPlanNode
{
    public uint Size, Slot;
    public byte* Name;
    public ulong Bytes, Alignment;
    public int* Sources;
    public uint SourceCount, InPlace, Flags, ViewOf;
    public ulong ViewOffset;
}

internal struct RawPlanOptions
{
    public uint Size, Flags, TimeLimitMilliseconds, Threads;
}

internal struct RawPlanNeed
{
    public uint Size, Space;
    public int FirstSlot, Fit, Optimal, ChunkCount;
    public long RequiredBytes, LowerBoundBytes;
    public int Attempted, Status;
    public long ReusedBytes, RefusedBytes;
}

internal struct RawPlanPlace
{
    public uint Size;
    public int FirstSlot, Chunk;
    public long Offset;
    public ulong Buffer;
}
