namespace Tenure.Tests;

internal static class CollectorTests
{
    public static void ALoopThatDisposesCausesFewCollections()
    {
        int before = GC.CollectionCount(2);
        for (int round = 0; round < 2000; round++)
        {
            Scope.Current.Allocate(round % 2 == 0 ? 70 << 20 : 5 << 20).Dispose();
        }
        True(GC.CollectionCount(2) - before <= 3, $"{GC.CollectionCount(2) - before} collections are few");
    }

    public static void NativeGrowthAloneStartsCollections()
    {
        NativeObject first = Apart(() => Watch(Scope.Process.Allocate(1 << 20)));
        for (int round = 0; round < 500 && first.IsOpen; round++)
        {
            Lose(() => Scope.Process.Allocate(4 << 20));
            Thread.Sleep(2);
        }
        True(!first.IsOpen);
        CollectGarbage();
    }

    public static void ARefusalFirstCollectsGarbageButNotEveryTime()
    {
        Scope.Process.SetBudget(Scope.Process.LiveBytes + 3000);
        TenureRuntime.SetPressureWindow(TimeSpan.FromHours(1));
        try
        {
            Lose(() => Scope.Process.Allocate(2000));
            using NativeBuffer kept = Scope.Process.Allocate(2000);
            int before = GC.CollectionCount(2);
            Throws<NativeOutOfMemoryException>(() => Scope.Process.Allocate(2000));
            Equal(before, GC.CollectionCount(2));
        }
        finally
        {
            Scope.Process.FollowContainer();
        }
    }

    public static void OnlyLostWrappersOfTheProcessScopeAreClosed()
    {
        ulong lost = Lose(() => new Scope("lost", owner: Scope.Process));
        ulong movedOut = Lose(() => Moved(Scope.Current.Allocate(1), Scope.Process));
        ulong movedIn = Lose(() => Moved(Scope.Process.Allocate(1), Scope.Current));
        ulong member = Lose(() => Scope.Current.Allocate(1));
        ulong detached = Scope.Process.Allocate(1).Detach();
        Lose(() => Moved(NativeObject.Borrow(detached), Scope.Process));
        CollectGarbage();
        Same(new[] { lost, movedOut, movedIn, member, detached }.Select(IsOpen), false, false, true, true, true);
    }

    public static void AWrapperKeepsItsOwnersReachable()
    {
        NativeBuffer derived = Apart(() => new Scope("model", owner: Scope.Process).Allocate(8).Derive(8));
        CollectGarbage();
        derived.Fill(1);
        derived.Scope.Dispose();
    }

    public static void AForgottenLeaseStays()
    {
        NativeBuffer buffer = Scope.Current.Allocate(8);
        Apart(() => buffer.Lease().Length);
        CollectGarbage();
        Equal(CloseResult.Held, buffer.Close());
    }

    public static void ALostSafeHandleIsReleasedOnce()
    {
        var handle = new CountedHandle();
        Lose(() => Scope.Process.Adopt(handle));
        CollectGarbage();
        Equal(1, handle.Releases);
    }

    private static NativeObject Watch(NativeObject thing)
    {
        var watcher = NativeObject.Borrow(thing.Handle);
        GC.KeepAlive(thing);
        return watcher;
    }

    private static Owner Moved(Owner thing, Owner owner)
    {
        thing.MoveTo(owner);
        return thing;
    }

    private static bool IsOpen(ulong handle) => Scope.Process.List().Entries.Any(entry => entry.Handle == handle && entry.State == State.Open);

    private static ulong Lose(Func<Owner> make) => Apart(() => make().Handle);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static T Apart<T>(Func<T> make) => make();
}
