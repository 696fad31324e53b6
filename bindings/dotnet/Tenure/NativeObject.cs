namespace Tenure;

/// <summary>Anything that can hold and be held: a buffer, an adopted object, a stream or an arena.</summary>
public unsafe class NativeObject : Owner
{
    internal NativeObject() { }

    /// <summary>The scope that it is in now.</summary>
    public Scope Scope
    {
        get
        {
            ulong scope;
            Check(tenure_scope_of(Handle, &scope));
            return WrapperOf(scope);
        }
    }

    /// <summary>A wrapper for an object that native code or another language made. The collector never closes it.</summary>
    public static NativeObject Borrow(ulong handle)
    {
        RawBufferInfo info = Sized<RawBufferInfo>();
        int status = tenure_buffer_inspect(handle, &info);
        bool isBuffer = (Status)status != Status.WrongKind && Errors.Check(status) >= 0;
        NativeObject borrowed = isBuffer ? new NativeBuffer() : new NativeObject();
        borrowed.Refer(handle, null);
        return borrowed;
    }

    /// <summary>Keeps <paramref name="target"/> alive until this object's destructor has returned. Retains are counted.</summary>
    public void Retain(NativeObject target) => Check(tenure_retain(Handle, Arguments.Required(target).Handle), target);

    public void Unretain(NativeObject target) => Check(tenure_unretain(Handle, Arguments.Required(target).Handle), target);

    /// <summary>Gives its address, and keeps it alive until you dispose the lease.</summary>
    /// <remarks>With a stream, use the address only in that stream's order. The lease then outlasts the queued work.</remarks>
    public Lease Lease(
        Access access = Access.ReadWrite, Side side = Side.Own, CudaStream? stream = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        new(this, Acquire(access, side, stream, Sites.At(line, file, member)), access);

    /// <summary>A buffer in the scope that this object is in at this moment.</summary>
    public NativeBuffer Derive(
        long bytes, string? name = null, BufferOptions? options = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        Sibling(MakeBuffer(derived: true, bytes, name, options, Sites.At(line, file, member)));

    private protected NativeBuffer Sibling(ulong made)
    {
        // Another thread may have closed the scope already.
        ulong scope;
        return new NativeBuffer(made, tenure_scope_of(made, &scope) < 0 ? this : WrapperOf(scope));
    }

    private protected RawLease Acquire(Access access, Side side, CudaStream? stream, uint site)
    {
        RawLeaseOptions options = Sized<RawLeaseOptions>() with
        {
            Site = site,
            Access = (uint)access,
            Side = (uint)side,
            Stream = stream?.Handle ?? 0,
        };
        RawLease lease = Sized<RawLease>();
        Check(tenure_lease_with(Handle, &options, &lease), stream);
        return lease;
    }

    private protected void Release(in RawLease lease)
    {
        Errors.Ignore(tenure_lease_release(lease.Handle));
        GC.KeepAlive(this);
    }
}

/// <summary>Budget that is claimed for an engine's object before it exists.</summary>
public sealed class Reservation : NativeObject
{
    internal Reservation(ulong handle, Owner owner) => Own(handle, owner);
}

/// <summary>A foreign object that tenure destroys once it is closed and unheld.</summary>
public sealed class Adopted<T> : NativeObject
{
    private readonly T value;

    internal Adopted(ulong handle, Owner owner, T value)
    {
        this.value = value;
        Own(handle, owner);
    }

    /// <summary>Runs <paramref name="call"/> under a lease, so a close on another thread destroys nothing before it ends.</summary>
    /// <remarks>The lease ends with the call. For a ValueTask or a lazy result, use an async lambda or take a Lease.</remarks>
    public TResult Use<TResult>(
        Func<T, TResult> call,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(call);
        RawLease lease = Acquire(Access.ReadWrite, Side.Own, null, Sites.At(line, file, member));
        try
        {
            return call(value);
        }
        finally
        {
            Release(lease);
        }
    }

    public void Use(
        Action<T> call,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(call);
        using Lease lease = Lease(line: line, file: file, member: member);
        call(value);
    }

    /// <summary>The lease lasts until the task has ended.</summary>
    public async Task<TResult> Use<TResult>(
        Func<T, Task<TResult>> call,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(call);
        using Lease lease = Lease(line: line, file: file, member: member);
        return await call(value).ConfigureAwait(false);
    }

    /// <summary>The lease lasts until the task has ended.</summary>
    public async Task Use(
        Func<T, Task> call,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(call);
        using Lease lease = Lease(line: line, file: file, member: member);
        await call(value).ConfigureAwait(false);
    }

    /// <summary>The lease lasts until the enumeration has ended, as for a stream of tokens.</summary>
    public async IAsyncEnumerable<TItem> Use<TItem>(
        Func<T, IAsyncEnumerable<TItem>> call,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        Arguments.Required(call);
        using Lease lease = Lease(line: line, file: file, member: member);
        await foreach (TItem item in call(value).ConfigureAwait(false))
        {
            yield return item;
        }
    }
}
