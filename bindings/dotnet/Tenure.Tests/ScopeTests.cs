namespace Tenure.Tests;

internal static class ScopeTests
{
    public static async Task TheCurrentScopeFollowsAwaitAndStaysInItsFlow()
    {
        Scope outer = Scope.Current;
        await Task.WhenAll(Enumerable.Range(1, 20).Select(async number =>
        {
            using Scope request = Scope.Begin($"request-{number}");
            await Task.Delay(5);
            await Task.Run(() => Scope.Current.Allocate(number));
            Equal(number, request.LiveBytes);
        }));
        Equal(outer, Scope.Current);
        Equal(0, outer.LiveBytes);
    }

    public static async Task ATaskThatOutlivesItsRequestFails()
    {
        var ended = new TaskCompletionSource();
        Task late;
        using (Scope.Begin("request"))
        {
            late = ended.Task.ContinueWith(_ => Throws<ClosedException>(() => Scope.Current.Allocate(1)), TaskScheduler.Default);
        }
        ended.SetResult();
        await late;
    }

    public static void ScopesMayBeLeftInAnyOrder()
    {
        Scope outer = Scope.Current;
        using Scope first = new("first"), second = new("second");
        IDisposable inFirst = first.Enter(), inSecond = second.Enter();
        inFirst.Dispose();
        inFirst.Dispose();
        Equal(second, Scope.Current);
        inSecond.Dispose();
        Equal(outer, Scope.Current);
        True(first.IsOpen && second.IsOpen);
    }

    public static void ARefusalCarriesItsReport()
    {
        using var model = new Scope("model", budget: "1M");
        model.Allocate(1000 << 10, "weights");
        var error = Throws<NativeOutOfMemoryException>(() => model.Allocate(1 << 20));
        Equal(Status.OverBudget, error.Status);
        Entry refused = error.Report.Entries.Single(entry => entry.Role == Role.Refused);
        Equal(("model", 1000L << 10, (long?)(1 << 20)), (refused.Name, refused.Bytes, refused.LimitBytes));
        Contains("\"weights\"", error.Message);
        model.SetBudget(null);
        model.Allocate(1 << 20);
        Equal(null, model.Usage().LimitBytes);
        string? absent = null;
        Equal(null, new Scope("unlimited", absent).Usage().LimitBytes);
    }

    public static void SitesAreTheCallersLines()
    {
        (NativeBuffer buffer, int made) = (Scope.Current.Allocate(8, "größe 🧠"), Line());
        (Lease lease, int leased) = (buffer.Lease(), Line());
        IReadOnlyList<Entry> entries = buffer.Why().Entries;
        lease.Dispose();
        Equal(("größe 🧠", made, nameof(SitesAreTheCallersLines)), (entries[0].Name, entries[0].Line, entries[0].Function));
        Equal((Role.Leases, leased, entries[0]), (entries[1].Role, entries[1].Line, entries[1].Parent!));
        Contains("ScopeTests.cs", entries[0].File);

        // These two share a slot of the cache.
        Equal("a.cs", Scope.Current.Allocate(1, line: 7, file: "a.cs").Describe().Entries[0].File);
        Equal("b.cs", Scope.Current.Allocate(1, line: 7, file: "b.cs").Describe().Entries[0].File);

        TenureRuntime.CaptureSites = false;
        Entry unplaced = Scope.Current.Allocate(8).Describe().Entries[0];
        TenureRuntime.CaptureSites = true;
        Equal((0, ""), (unplaced.Line, unplaced.File));
    }

    public static void BadArgumentsAreNamed()
    {
        Scope scope = Scope.Current;
        Equal("bytes", Throws<ArgumentOutOfRangeException>(() => scope.Allocate(-1)).ParamName);
        Equal("name", Throws<ArgumentException>(() => scope.Allocate(1, "a\0b")).ParamName);
        Equal("owner", Throws<ArgumentNullException>(() => scope.MoveTo(null!)).ParamName);
        Equal("timeout", Throws<ArgumentOutOfRangeException>(() => scope.Unload(TimeSpan.FromSeconds(-2))).ParamName);
        Contains("lots", Throws<InvalidArgumentException>(() => _ = new Scope("x", "lots")).Message);
        Throws<InvalidArgumentException>(() => scope.Allocate(1, new string('x', 2000)));
        Throws<InvalidArgumentException>(() => scope.Allocate(long.MaxValue));
        Throws<InvalidArgumentException>(() => scope.Allocate(1, options: new() { Alignment = 3 }));
        Throws<InvalidArgumentException>(() => Space.Parse("disk"));
        Throws<ArgumentOutOfRangeException>(() => Space.Cuda(-1));
        Throws<InvalidArgumentException>(() => Scope.Process.Close());
        Throws<InvalidArgumentException>(() => Scope.Borrow(12345));
        Scope.Process.Dispose();
        True(Scope.Process.IsOpen);
        Equal(1, scope.List().Entries.Count);
    }

    public static void HandlesCrossToOtherWrappers()
    {
        NativeBuffer buffer = Scope.Current.Allocate(8);
        ((NativeBuffer)NativeObject.Borrow(buffer.Handle)).Fill(9);
        Equal(9, buffer.ToArray<byte>()[7]);
        Equal(8, Scope.Borrow(Scope.Current.Handle).LiveBytes);
        Equal(Scope.Current, buffer.Scope);
        True(NativeObject.Borrow(Scope.Current.Reserve(1).Handle) is not NativeBuffer);
    }

    public static async Task UnloadWaitsForALease()
    {
        var model = new Scope("model");
        Lease lease = model.Allocate(8, "weights").Lease();
        Contains("\"weights\"", Throws<StillHeldException>(() => model.Unload()).Report);
        Task unloading = Task.Run(() => model.Unload(Timeout.InfiniteTimeSpan));
        lease.Dispose();
        await unloading;
        True(model.IsDestroyed);
    }

    public static async Task TheLeakCheckSaysWhatIsLeft()
    {
        LeakCheck.Run(() => Scope.Current.Allocate(8).Dispose());
        NativeBuffer? left = null;
        int line = Line() + 1;
        var error = Throws<LeakException>(() => LeakCheck.Run(() => left = Scope.Current.Allocate(8, "forgotten")));
        Contains("\"forgotten\"", error.Message);
        Contains($"ScopeTests.cs:{line} ", error.Message);
        True(left!.IsDestroyed);

        Task check = LeakCheck.Run(async () =>
        {
            await Task.Yield();
            using NativeBuffer buffer = Scope.Current.Allocate(8);
            line = buffer.Lease().Length > 0 ? Line() : 0;
        });
        await Task.WhenAny(check);
        Contains($"ScopeTests.cs:{line} ", ((LeakException)check.Exception!.InnerException!).Message);
        Throws<FormatException>(() => LeakCheck.Run(() =>
        {
            if (Scope.Current.Allocate(8).IsOpen)
            {
                throw new FormatException("the test's own failure comes first");
            }
        }));
    }
}
