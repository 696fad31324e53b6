namespace Tenure;

/// <summary>Owns objects and other scopes, closes them together, and limits their bytes.</summary>
public unsafe class Scope : Owner
{
    private const ulong Unlimited = ulong.MaxValue;
    private const ulong FollowsContainer = ulong.MaxValue - 1;

    private static readonly AsyncLocal<Entered?> Innermost = new();
    private static readonly Lazy<Scope> Root = new(Start);

    private bool wasEntered;

    /// <summary>A scope in <paramref name="owner"/>, or else in <see cref="Current"/>. The budget is for host memory.</summary>
    public Scope(
        string name, ByteSize? budget = null, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        owner ??= Current;
        ulong made;
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            Check(tenure_scope_create(owner.Handle, rawName, Sites.At(line, file, member), &made));
        }
        Own(made, owner);
        if (budget is not null)
        {
            SetBudget(budget);
        }
    }

    private protected Scope() { }

    /// <summary>The root of the tree. It cannot be closed or moved.</summary>
    public static Scope Process => Root.Value;

    /// <summary>The scope that this flow of control entered last, or the process scope. It follows <c>await</c>.</summary>
    public static Scope Current => Innermost.Value?.Scope ?? Process;

    /// <summary>Host bytes, with those of its descendants and of what is closed but held.</summary>
    public long LiveBytes => Usage().LiveBytes;

    internal bool IsProcess { get; private init; }

    /// <summary>A new scope that is <see cref="Current"/> until it is disposed.</summary>
    public static Scope Begin(
        string name, ByteSize? budget = null, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        var scope = new Scope(name, budget, owner, line, file, member);
        scope.Enter();
        return scope;
    }

    /// <summary>A wrapper for a scope that native code or another language made. The collector never closes it.</summary>
    public static Scope Borrow(ulong handle)
    {
        Scope scope = Wrapping(handle, null);
        scope.Usage();
        return scope;
    }

    /// <summary>Makes it <see cref="Current"/> until the result is disposed, or this flow closes the scope.</summary>
    public IDisposable Enter()
    {
        wasEntered = true;
        return Innermost.Value = new Entered(this, Innermost.Value);
    }

    /// <summary>Limits it and its descendants together; null for no limit. A low budget frees nothing, but refuses more.</summary>
    public void SetBudget(ByteSize? budget, Space space = default) =>
        Check(tenure_set_budget(Handle, space.Number, budget is { } size ? (ulong)size.Bytes : Unlimited));

    /// <summary>Makes the process scope's host budget follow the container again, as it does at first.</summary>
    public void FollowContainer() => Check(tenure_set_budget(Handle, Space.Host.Number, FollowsContainer));

    /// <summary>Refuses new members from now on. Sub-scopes that it already has still take them.</summary>
    public void Seal() => Check(tenure_seal(Handle, 1));

    public void Unseal() => Check(tenure_seal(Handle, 0));

    /// <summary>It also works on a closed scope, until that is empty.</summary>
    public Usage Usage(Space space = default)
    {
        RawUsage raw = Sized<RawUsage>();
        Check(tenure_scope_usage(Handle, space.Number, &raw));
        return new Usage(raw);
    }

    internal static Scope Wrapping(ulong handle, Owner? owner)
    {
        if (handle == Process.Handle)
        {
            return Process;
        }
        var scope = new Scope();
        scope.Refer(handle, owner);
        return scope;
    }

    // Other flows stay in the closed scope, so that a task that outlives its request fails instead of leaking.
    private protected override void OnClose()
    {
        if (wasEntered)
        {
            Leave(entered => entered.Scope == this);
        }
    }

    private static Scope Start()
    {
        var scope = new Scope { IsProcess = true };
        scope.Refer(tenure_process_scope(), null);
        Collector.Start();
        return scope;
    }

    // Scopes may be left in any order: those entered later stay entered.
    private static void Leave(Func<Entered, bool> ends)
    {
        Stack<Entered>? later = null;
        for (Entered? entered = Innermost.Value; entered is not null; entered = entered.Outer)
        {
            if (!ends(entered))
            {
                (later ??= new()).Push(entered);
                continue;
            }
            Entered? rest = entered.Outer;
            while (later is not null && later.TryPop(out Entered? kept))
            {
                rest = new Entered(kept.Scope, rest, kept.Ticket);
            }
            Innermost.Value = rest;
            return;
        }
    }

    private sealed class Entered : IDisposable
    {
        public Entered(Scope scope, Entered? outer, object? ticket = null) => (Scope, Outer, Ticket) = (scope, outer, ticket ?? this);

        public Scope Scope { get; }
        public Entered? Outer { get; }

        /// <summary>What Enter returned. Flows share the list, so leaving copies the later links.</summary>
        public object Ticket { get; }

        public void Dispose() => Leave(entered => entered.Ticket == this);
    }
}
