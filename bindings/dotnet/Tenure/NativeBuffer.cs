namespace Tenure;

public delegate void SpanUser<T>(Span<T> span);

public delegate TResult SpanReader<T, out TResult>(ReadOnlySpan<T> span);

/// <summary>Bytes in any memory space. Every call takes its own lease, and throws once the buffer is closed.</summary>
/// <remarks>Offsets and lengths are in bytes. With a stream, work is queued and its buffers live until it has run.</remarks>
public sealed unsafe class NativeBuffer : NativeObject
{
    internal NativeBuffer() { }

    internal NativeBuffer(ulong handle, Owner owner) => Own(handle, owner);

    public long Length => Info().Length;
    public Space Space => Info().Space;

    public BufferInfo Info()
    {
        RawBufferInfo raw = Sized<RawBufferInfo>();
        Check(tenure_buffer_inspect(Handle, &raw));
        return new BufferInfo(raw);
    }

    /// <summary>Lends the memory itself, or a mirror's host side. The span cannot escape, so this is always safe.</summary>
    public void WithSpan<T>(
        SpanUser<T> use,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
        where T : unmanaged
    {
        Arguments.Required(use);
        RawLease lease = Acquire(Access.ReadWrite, Side.Host, null, Sites.At(line, file, member));
        try
        {
            use(new Span<T>((void*)lease.Address, Tenure.Lease.CountOf<T>(lease.Bytes)));
        }
        finally
        {
            Release(lease);
        }
    }

    public void WithSpan(
        SpanUser<byte> use,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        WithSpan<byte>(use, line, file, member);

    /// <summary>Like WithSpan, but it only reads, so a mirror's device side stays current.</summary>
    public TResult WithReadOnlySpan<T, TResult>(
        SpanReader<T, TResult> read,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
        where T : unmanaged
    {
        Arguments.Required(read);
        RawLease lease = Acquire(Access.Read, Side.Host, null, Sites.At(line, file, member));
        try
        {
            return read(new ReadOnlySpan<T>((void*)lease.Address, Tenure.Lease.CountOf<T>(lease.Bytes)));
        }
        finally
        {
            Release(lease);
        }
    }

    public void Write<T>(ReadOnlySpan<T> data, long offset = 0) where T : unmanaged
    {
        fixed (T* source = data)
        {
            Check(tenure_write(Handle, Arguments.Unsigned(offset), source, (ulong)data.Length * (ulong)sizeof(T)));
        }
    }

    public void Write<T>(T[] data, long offset = 0) where T : unmanaged => Write(new ReadOnlySpan<T>(Arguments.Required(data)), offset);

    public void Read<T>(Span<T> data, long offset = 0) where T : unmanaged
    {
        fixed (T* target = data)
        {
            Check(tenure_read(Handle, Arguments.Unsigned(offset), target, (ulong)data.Length * (ulong)sizeof(T)));
        }
    }

    public T[] ToArray<T>() where T : unmanaged
    {
        var data = new T[Tenure.Lease.CountOf<T>(Length)];
        Read<T>(data);
        return data;
    }

    public void Fill(byte value, CudaStream? stream = null) => Check(tenure_fill(Handle, value, stream?.Handle ?? 0), stream);

    /// <summary>Copies its length to the start of <paramref name="target"/>, between any two spaces.</summary>
    public void CopyTo(NativeBuffer target, CudaStream? stream = null) =>
        Check(tenure_copy(Arguments.Required(target).Handle, Handle, stream?.Handle ?? 0), target, stream);

    public void CopyTo(long offset, NativeBuffer target, long targetOffset, long bytes, CudaStream? stream = null)
    {
        int status = tenure_copy_range(
            Arguments.Required(target).Handle, Arguments.Unsigned(targetOffset), Handle, Arguments.Unsigned(offset),
            Arguments.Unsigned(bytes), stream?.Handle ?? 0);
        Check(status, target, stream);
    }

    /// <summary>A buffer over a range of this one, which it retains. With no owner it joins this one's scope.</summary>
    public NativeBuffer View(
        long offset, long bytes, string? name = null, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        ulong made;
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            uint site = Sites.At(line, file, member);
            Check(tenure_view(owner?.Handle ?? 0, Handle, Arguments.Unsigned(offset), Arguments.Unsigned(bytes), rawName, site, &made));
        }
        return owner is null ? Sibling(made) : new NativeBuffer(made, owner);
    }

    /// <summary>Sets the length of an encoded buffer. The other two values are yours to interpret.</summary>
    public void SetEncoding(long bytes, long decodedBytes, ulong encoding = 0) =>
        Check(tenure_set_encoding(Handle, Arguments.Unsigned(bytes), Arguments.Unsigned(decodedBytes), encoding));

    /// <summary>Gives its memory back but keeps it open, and returns the bytes freed.</summary>
    public long Collect()
    {
        ulong freed;
        Check(tenure_collect(Handle, &freed));
        return (long)freed;
    }

    /// <summary>Gives a collected buffer memory again, with undefined contents.</summary>
    public void Restore() => Check(tenure_restore(Handle));
}
