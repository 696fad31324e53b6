using System.Buffers;

namespace Tenure;

public enum Access
{
    ReadWrite,
    Read,
    /// <summary>You will write every byte before you read any, so a mirror need not refresh the side.</summary>
    Overwrite,
}

public enum Side
{
    /// <summary>The object's own space. For a mirror, that is the device.</summary>
    Own,
    Host,
    Device,
}

/// <summary>Keeps an object alive, and gives its address. It guards lifetime, not data races.</summary>
/// <remarks>
/// It has no finalizer, because a span may outlive it unseen: a lease that you forget leaks, and Why() names its line.
/// Its Memory throws after Dispose, but a span or address taken earlier must not be used then.
/// </remarks>
public sealed unsafe class Lease : IDisposable
{
    private readonly NativeObject target;
    private readonly RawLease raw;
    private readonly Access access;

    // One for the lease itself, and one for each MemoryHandle, such as that of unfinished I/O.
    private int users = 1;
    private int disposed;

    internal Lease(NativeObject target, in RawLease raw, Access access)
    {
        this.target = target;
        this.raw = raw;
        this.access = access;
    }

    public Space Space => new(raw.Space);
    public long Length => raw.Bytes;
    public IntPtr Address => Volatile.Read(ref disposed) == 0 ? raw.Address : throw Ended();

    /// <summary>A buffer's bytes, with no copy.</summary>
    public Memory<byte> Memory => AsMemory<byte>();

    /// <summary>From a byte offset on: <paramref name="count"/> elements, or else all the rest.</summary>
    public Memory<T> AsMemory<T>(long offset = 0, int? count = null) where T : unmanaged => access == Access.Read
        ? throw new InvalidOperationException("This lease only reads: use AsReadOnlyMemory, or lease with Access.ReadWrite.")
        : Window<T>(offset, count);

    public ReadOnlyMemory<T> AsReadOnlyMemory<T>(long offset = 0, int? count = null) where T : unmanaged => Window<T>(offset, count);

    /// <summary>Ends the lease, as soon as none of its Memory is pinned. It never throws.</summary>
    public void Dispose()
    {
        if (Interlocked.Exchange(ref disposed, 1) == 0)
        {
            DropUser();
        }
    }

    internal static int CountOf<T>(long bytes) where T : unmanaged
    {
        if (bytes % sizeof(T) != 0)
        {
            throw new InvalidOperationException($"{bytes} bytes are no whole number of {typeof(T).Name} values: take a View.");
        }
        return bytes / sizeof(T) <= int.MaxValue
            ? (int)(bytes / sizeof(T))
            : throw new InvalidOperationException($"{bytes} bytes are more than a span of {typeof(T).Name} can have: take a View.");
    }

    private static ClosedException Ended() => new(new Report("the lease was disposed", IntPtr.Zero));

    private Memory<T> Window<T>(long offset, int? count) where T : unmanaged
    {
        if (target is not NativeBuffer)
        {
            throw new InvalidOperationException("Only a buffer has Memory. This object has an Address.");
        }
        if (Space.IsDevice)
        {
            throw new InvalidOperationException($"The host cannot address {Space}: use Read and Write, or lease a mirror's Side.Host.");
        }
        if (offset < 0 || offset > Length)
        {
            throw new ArgumentOutOfRangeException(nameof(offset), offset, $"The buffer has {Length} bytes.");
        }
        int length = count ?? CountOf<T>(Length - offset);
        if (length < 0 || length > (Length - offset) / sizeof(T))
        {
            throw new ArgumentOutOfRangeException(nameof(count), count, $"The buffer has {Length - offset} bytes after the offset.");
        }
        return new Manager<T>(this, offset, length).Memory;
    }

    private void AddUser()
    {
        for (int seen = Volatile.Read(ref users); ; seen = Volatile.Read(ref users))
        {
            if (seen == 0)
            {
                throw Ended();
            }
            if (Interlocked.CompareExchange(ref users, seen + 1, seen) == seen)
            {
                return;
            }
        }
    }

    private void DropUser()
    {
        if (Interlocked.Decrement(ref users) == 0)
        {
            Errors.Ignore(tenure_lease_release(raw.Handle));
            GC.KeepAlive(target);
        }
    }

    private sealed class Manager<T> : MemoryManager<T> where T : unmanaged
    {
        private readonly Lease lease;
        private readonly long offset;
        private readonly int count;

        public Manager(Lease lease, long offset, int count) => (this.lease, this.offset, this.count) = (lease, offset, count);

        private T* Start => (T*)((byte*)lease.Address + offset);

        public override Span<T> GetSpan() => new(Start, count);

        public override MemoryHandle Pin(int elementIndex = 0) => (uint)elementIndex <= (uint)count
            ? new MemoryHandle(Start + elementIndex, default, new Pinned(lease))
            : throw new ArgumentOutOfRangeException(nameof(elementIndex));

        // Each MemoryHandle has a Pinned of its own.
        public override void Unpin() { }

        protected override void Dispose(bool disposing) { }
    }

    // MemoryHandle is a struct, so copies of one may each be disposed.
    private sealed class Pinned : IPinnable
    {
        private Lease? lease;

        public Pinned(Lease lease)
        {
            lease.AddUser();
            this.lease = lease;
        }

        public MemoryHandle Pin(int elementIndex) => throw new NotSupportedException();

        public void Unpin() => Interlocked.Exchange(ref lease, null)?.DropUser();
    }
}
