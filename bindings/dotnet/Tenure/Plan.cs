namespace Tenure;

/// <summary>Where each buffer of a computation goes, and how much every memory space needs.</summary>
/// <remarks>Add slots; then buffers or nodes, not both; solve; and reserve. Each Add returns a number, from zero on.</remarks>
public sealed unsafe class Plan : IDisposable
{
    private const uint InputFlag = 1, OutputFlag = 2, ViewFlag = 4, NoSearchFlag = 1;

    private readonly PlanHandle plan;
    private readonly List<ChunkAllocator?> allocators = new();
    private Arena? arena;
    private bool inCall;

    public Plan()
    {
        Errors.Check(tenure_plan_create(out plan));
        plan.Allocators = allocators;
    }

    /// <summary>Something that memory is wanted for. Slots with the same space and allocator share one allocation.</summary>
    public int AddSlot(Space space = default, ByteSize? capacity = null, ByteSize? maxChunk = null, ChunkAllocator? allocator = null)
    {
        if (capacity?.Bytes == 0 || maxChunk?.Bytes == 0)
        {
            throw new ArgumentOutOfRangeException(capacity?.Bytes == 0 ? nameof(capacity) : nameof(maxChunk), "It must not be zero. Null is no limit.");
        }
        using Turn turn = new(this);
        RawPlanSlot raw = Sized<RawPlanSlot>() with
        {
            Space = space.Number,
            CapacityBytes = (ulong)(capacity?.Bytes ?? 0),
            MaxChunkBytes = (ulong)(maxChunk?.Bytes ?? 0),
        };
        allocator?.Serve(ref raw);
        try
        {
            uint index;
            Errors.Check(tenure_plan_add_slot(plan, &raw, &index));
            allocators.Add(allocator);
            return (int)index;
        }
        catch
        {
            allocator?.DropUser();
            throw;
        }
    }

    /// <summary>A buffer that lives from <paramref name="lower"/> up to, but not at, <paramref name="upper"/>.</summary>
    public int AddBuffer(long bytes, long lower, long upper, string? name = null, int slot = 0, int alignment = 0)
    {
        using Turn turn = new(this);
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            RawPlanBuffer raw = Sized<RawPlanBuffer>() with
            {
                Slot = Arguments.Unsigned32(slot),
                Name = rawName,
                Bytes = Arguments.Unsigned(bytes),
                Alignment = Arguments.Unsigned(alignment),
                Lower = lower,
                Upper = upper,
            };
            uint index;
            Errors.Check(tenure_plan_add_buffer(plan, &raw, &index));
            return (int)index;
        }
    }

    /// <summary>Nodes run in the order of adding, and name only earlier ones.</summary>
    public int AddNode(PlanNode node)
    {
        int[] sources = Arguments.Required(node).Sources.ToArray();
        using Turn turn = new(this);
        fixed (byte* rawName = Arguments.Utf8(node.Name))
        fixed (int* rawSources = sources)
        {
            RawPlanNode raw = Sized<RawPlanNode>() with
            {
                Slot = Arguments.Unsigned32(node.Slot),
                Name = rawName,
                Bytes = Arguments.Unsigned(node.Bytes),
                Alignment = Arguments.Unsigned(node.Alignment),
                Sources = rawSources,
                SourceCount = (uint)sources.Length,
                InPlace = node.InPlace.Aggregate(0u, (bits, source) => bits | BitOf(source, sources)),
                Flags = (node.IsInput ? InputFlag : 0) | (node.IsOutput ? OutputFlag : 0) | (node.ViewOf is null ? 0 : ViewFlag),
                ViewOf = Arguments.Unsigned32(node.ViewOf ?? 0, nameof(node.ViewOf)),
                ViewOffset = Arguments.Unsigned(node.ViewOffset),
            };
            uint index;
            Errors.Check(tenure_plan_add_node(plan, &raw, &index));
            return (int)index;
        }
    }

    /// <summary>Places everything, in one second unless told otherwise. True if every capacity is met; else see Need.</summary>
    /// <remarks>Without search it starts no thread and is repeatable. Zero threads means one on each core.</remarks>
    public bool Solve(TimeSpan? timeLimit = null, bool search = true, int threads = 0)
    {
        RawPlanOptions raw = Sized<RawPlanOptions>() with
        {
            Flags = search ? 0 : NoSearchFlag,
            TimeLimitMilliseconds = timeLimit is { } limit ? Math.Max(1, Arguments.Milliseconds(limit, nameof(timeLimit))) : 0,
            Threads = Arguments.Unsigned32(threads),
        };
        using Turn turn = new(this);
        Errors.Check(tenure_plan_solve(plan, &raw));
        return Enumerable.Range(0, allocators.Count).All(slot => NeedOf(slot).Fit == Fit.Fits);
    }

    public PlanNeed Need(int slot = 0)
    {
        using Turn turn = new(this);
        return NeedOf(slot);
    }

    /// <summary>Where a buffer or node goes.</summary>
    public PlanPlace Place(int index)
    {
        using Turn turn = new(this);
        RawPlanPlace raw = Sized<RawPlanPlace>();
        Errors.Check(tenure_plan_get_place(plan, Arguments.Unsigned32(index), &raw));
        NativeObject? chunk = raw.Buffer == 0 ? null : allocators[raw.FirstSlot] is null ? new NativeBuffer() : new NativeObject();
        chunk?.Refer(raw.Buffer, arena);
        return new PlanPlace(raw, chunk);
    }

    /// <summary>Gives the arena the chunks that the solved plan needs: all of them, or none.</summary>
    /// <exception cref="NativeOutOfMemoryException">Its report and Need tell of every slot.</exception>
    public void Reserve(
        Arena arena,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        using Turn turn = new(this);
        int status = tenure_plan_reserve(plan, Arguments.Required(arena).Handle, Sites.At(line, file, member));
        this.arena = arena;
        ChunkAllocator.RethrowIf(status < 0);
        Errors.Check(status);
    }

    /// <summary>It leaves the arena alone.</summary>
    public void Dispose() => plan.Dispose();

    private PlanNeed NeedOf(int slot)
    {
        RawPlanNeed raw = Sized<RawPlanNeed>();
        Errors.Check(tenure_plan_get_need(plan, Arguments.Unsigned32(slot), &raw));
        return new PlanNeed(raw);
    }

    private static uint BitOf(int source, int[] sources) => Array.IndexOf(sources, source) is >= 0 and < 32 and int position
        ? 1u << position
        : throw new ArgumentException($"InPlace names node {source}, which is not among the first 32 Sources.");

    // A native plan takes one call at a time, and an allocator or destructor could call back into it.
    private readonly ref struct Turn
    {
        private readonly Plan owner;

        public Turn(Plan owner)
        {
            this.owner = owner;
            Monitor.Enter(owner.allocators);
            if (owner.inCall)
            {
                Monitor.Exit(owner.allocators);
                throw new BusyException(new Report("a plan cannot be used from a callback of its own Reserve", IntPtr.Zero));
            }
            owner.inCall = true;
        }

        public void Dispose()
        {
            owner.inCall = false;
            Monitor.Exit(owner.allocators);
        }
    }
}

/// <summary>Owns the chunks of the plans reserved in it. It starts empty, and only grows until you close it.</summary>
public sealed class Arena : NativeObject
{
    public unsafe Arena(
        string name, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        owner ??= Scope.Current;
        ulong made;
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            Check(tenure_arena_create(owner.Handle, rawName, Sites.At(line, file, member), &made));
        }
        Own(made, owner);
    }
}
