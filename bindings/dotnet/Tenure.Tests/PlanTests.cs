namespace Tenure.Tests;

internal static class PlanTests
{
    public static void BuffersThatNeverMeetShareMemory()
    {
        using var plan = new Plan();
        plan.AddSlot(capacity: "1K");
        int[] buffers = { plan.AddBuffer(1024, 0, 2), plan.AddBuffer(1024, 1, 3), plan.AddBuffer(1024, 2, 4) };
        True(!plan.Solve());
        True(plan.Need() is { Fit: Fit.ProvenNotToFit, RequiredBytes: 2048, LowerBoundBytes: 2048, IsOptimal: true, ReserveStatus: null });
        Equal(null, plan.Place(0).Chunk);
        using var arena = new Arena("compute");
        plan.Reserve(arena);
        PlanPlace[] places = Array.ConvertAll(buffers, plan.Place);
        Equal((places[0].Offset, 1024L), (places[2].Offset, Math.Abs(places[0].Offset - places[1].Offset)));
        plan.Dispose();
        places[1].Buffer!.View(places[1].Offset, 1024).Fill(1);
        Equal(2048, Scope.Current.LiveBytes);
        Throws<ObjectDisposedException>(() => plan.Need());
    }

    public static void ANodeMayOverwriteItsSource()
    {
        using var plan = new Plan();
        plan.AddSlot();
        int input = plan.AddNode(new PlanNode(4096) { IsInput = true });
        int relu = plan.AddNode(new PlanNode(4096) { Sources = new[] { input }, InPlace = new[] { input } });
        int half = plan.AddNode(new PlanNode(2048) { ViewOf = relu, ViewOffset = 2048, IsOutput = true });
        Throws<ArgumentException>(() => plan.AddNode(new PlanNode(1) { InPlace = new[] { input } }));
        Throws<InvalidArgumentException>(() => plan.AddNode(new PlanNode(1) { Sources = new[] { -1 } }));
        True(plan.Solve(search: false));
        Equal((4096L, 2048L), (plan.Need().RequiredBytes, plan.Place(half).Offset));
    }

    public static void ARefusalTellsOfEverySlot()
    {
        using Plan plan = PlanFor(null);
        using var small = new Scope("small", 100);
        Throws<NativeOutOfMemoryException>(() => plan.Reserve(new Arena("compute", small)));
        True(plan.Need() is { ReserveStatus: Status.OverBudget, RefusedBytes: 1024 });
    }

    public static void AnAllocatorOutlivesItsPlanWhileItHasChunks()
    {
        var events = new List<long>();
        var arena = new Arena("compute");
        for (int round = 0; round < 2; round++)
        {
            using Plan plan = PlanFor(new Engine(events.Add));
            plan.Reserve(arena);
            True(plan.Place(0) is { Chunk: not null, Buffer: null });
        }
        CollectGarbage();
        arena.Close();
        Same(events.OrderBy(value => value), -1, -1, 1024, 1024);
    }

    public static void AFaultyAllocatorDoesNoHarm()
    {
        Plan? plan = null;
        plan = PlanFor(new Engine(_ => plan!.AddSlot()));
        Throws<BusyException>(() => plan.Reserve(new Arena("compute")));
        plan = PlanFor(new Engine(_ => plan!.Dispose()));
        plan.Reserve(new Arena("compute"));
        Equal(1024, Scope.Current.LiveBytes);
    }

    private static Plan PlanFor(ChunkAllocator? allocator)
    {
        var plan = new Plan();
        plan.AddBuffer(1024, 0, 1, slot: plan.AddSlot(allocator: allocator));
        plan.Solve(search: false);
        return plan;
    }

    private sealed class Engine : ChunkAllocator
    {
        private readonly Action<long> note;

        public Engine(Action<long> note) => this.note = note;

        protected override IntPtr Allocate(long bytes)
        {
            note(bytes);
            return Marshal.AllocHGlobal(1);
        }

        protected override void Destroy(IntPtr chunk)
        {
            Marshal.FreeHGlobal(chunk);
            note(-1);
        }
    }
}
