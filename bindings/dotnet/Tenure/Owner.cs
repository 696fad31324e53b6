namespace Tenure;

public enum CloseResult
{
    Released,
    /// <summary>It is closed, and is destroyed when its holders let go. <see cref="Owner.Why"/> names them.</summary>
    Held,
    AlreadyClosed,
}

/// <summary>What scopes and objects share. Any thread may call anything at any time, also during a close.</summary>
public abstract unsafe partial class Owner : IDisposable
{
    private const int DeepestPart = 1024;

    // Keeps the owner's wrapper reachable. tenure, not this field, says who the owner is.
    private Owner? keeper;
    private Collector.Guard? guard;
    private bool borrowed;

    private protected Owner() { }

    /// <summary>Its number in the C ABI, for native code and other languages in this process.</summary>
    public ulong Handle { get; private set; }

    public State State
    {
        get
        {
            uint state;
            Check(tenure_state(Handle, &state));
            return (State)state;
        }
    }

    public bool IsOpen => State == State.Open;
    public bool IsDestroyed => State == State.Destroyed;

    /// <summary>Closes it and all that it owns, and destroys what nothing holds. It never waits.</summary>
    /// <exception cref="DestructorFailedException">After all the rest was done.</exception>
    public CloseResult Close() => (CloseResult)Check(Closing(tenure_close(Handle)));

    /// <summary>Like <see cref="Close"/>, but it never throws. A failed destructor is only recorded.</summary>
#pragma warning disable CA1816 // No other assembly can extend this class, and the finalizer is the guard's.
    public void Dispose() => Errors.Ignore(Closing(tenure_close(Handle)));
#pragma warning restore CA1816

    /// <summary>Closes, waits for the holds to end, and gives cached memory back to the system.</summary>
    /// <exception cref="StillHeldException">It stays closed, and you may call this again.</exception>
    public void Unload(TimeSpan timeout = default) => Check(Closing(tenure_unload(Handle, Arguments.Milliseconds(timeout))));

    /// <summary>Gives it, with its parts, to a new owner. Its address and holds stay.</summary>
    public void MoveTo(Owner owner)
    {
        Check(tenure_move(Handle, Arguments.Required(owner).Handle));
        Follow(owner);
    }

    /// <summary>Leaves it open when this wrapper is collected, as for a handle that native code takes over.</summary>
    public ulong Detach()
    {
        borrowed = true;
        guard?.SetHandleAsInvalid();
        return Handle;
    }

    /// <summary>Every chain of holders that keeps it, or its members, alive. It also works after a close.</summary>
    public Report Why()
    {
        IntPtr report;
        Check(tenure_why(Handle, &report));
        return Report.Take(report);
    }

    /// <summary>Everything alive that it owns, directly or not, oldest first.</summary>
    public Report List()
    {
        IntPtr report;
        Check(tenure_list(Handle, &report));
        return Report.Take(report);
    }

    /// <summary>Its name, type, size, state and creation site.</summary>
    public Report Describe()
    {
        IntPtr report;
        Check(tenure_describe(Handle, &report));
        return Report.Take(report);
    }

    public override string ToString() => Describe().Text;

    /// <summary>Also keeps the wrappers of a call reachable until it has returned, or the collector could close them.</summary>
    internal int Check(int status, object? argument = null, object? another = null)
    {
        GC.KeepAlive(this);
        GC.KeepAlive(argument);
        GC.KeepAlive(another);
        return Errors.Check(status);
    }

    internal void Own(ulong handle, Owner owner)
    {
        Handle = handle;
        Follow(owner);
    }

    internal void Refer(ulong handle, Owner? owner) => (Handle, keeper, borrowed) = (handle, owner, true);

    /// <summary>A wrapper for a scope that this, or something made from it, is in.</summary>
    private protected Scope WrapperOf(ulong scope)
    {
        Owner? above = keeper;
        for (int depth = 0; above is not null && depth < DeepestPart; depth++, above = above.keeper)
        {
            if (above is Scope known && known.Handle == scope)
            {
                return known;
            }
        }
        return Scope.Wrapping(scope, keeper);
    }

    private protected virtual void OnClose() { }

    private void Follow(Owner owner)
    {
        keeper = owner;
        // tenure leaves all else to its owner, and a finalizer would double the cost of an allocation.
        if (owner is Scope { IsProcess: true } && !borrowed && guard is null)
        {
            var made = new Collector.Guard(Handle);
            if (Interlocked.CompareExchange(ref guard, made, null) is not null)
            {
                made.SetHandleAsInvalid();
            }
        }
    }

    private int Closing(int status)
    {
        // A refusal leaves it open.
        if (status >= 0 || !IsOpen)
        {
            guard?.SetHandleAsInvalid();
            OnClose();
        }
        return status;
    }
}
