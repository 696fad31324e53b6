// A program written against the released C# API. Never edit it: if it fails, the library broke its promise.
// It needs a CUDA driver with one device.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Tenure;

namespace Released;

internal static class Client
{
    public static async Task Run()
    {
        TenureRuntime.CaptureSites = true;
        TenureRuntime.SetPressureWindow(TimeSpan.FromSeconds(1));
        TenureRuntime.StartRecording("recording");
        foreach (Action<Scope> part in new Action<Scope>[] { Holds, Budgets, Buffers, Workspaces, Devices, Plans })
        {
            LeakCheck.Run(() =>
            {
                using Scope scope = Scope.Begin("client", budget: "64M");
                Expect(Scope.Current.Handle == scope.Handle);
                part(scope);
                scope.Unload(TimeSpan.FromSeconds(10));
            });
        }
        await LeakCheck.Run(ForeignObjects);
        TenureRuntime.Snapshot();
        TenureRuntime.Drain();
        TenureRuntime.ReleaseGraphMemory();
        TenureRuntime.Purge();
        Space.Cuda(0).ReleaseContext();
        Expect(TenureRuntime.Version.Length > 0 && Scope.Process.LiveBytes == 0);
        Fails<UnavailableException>(Status.Unavailable, () => Engines.PoolLlama(Scope.Process));
        Console.WriteLine("passed");
    }

    private static void Expect(bool holds, [CallerLineNumber] int line = 0)
    {
        if (!holds) throw new InvalidOperationException($"Client.cs:{line} failed");
    }

    private static void Fails<T>(Status status, Action call, [CallerLineNumber] int line = 0) where T : Exception
    {
        try
        {
            call();
        }
        catch (T error)
        {
            Expect(error is ITenureError known && known.Status == status && known.Report.Text.Length > 0, line);
            return;
        }
        Expect(false, line);
    }

    private static void Holds(Scope scope)
    {
        NativeBuffer weights = scope.Allocate(4096, "weights", new BufferOptions { Zeroed = true, Alignment = 256, LongLived = true });
        NativeBuffer context = scope.Allocate(64, name: "context");
        context.Retain(weights);
        Fails<WouldCycleException>(Status.WouldCycle, () => weights.Retain(context));
        using (Lease lease = weights.Lease(Access.Read))
        {
            Expect(lease.Length == 4096 && lease.Address.ToInt64() % 256 == 0 && lease.Space == Space.Host);
            Expect(weights.Close() == CloseResult.Held && lease.AsReadOnlyMemory<int>().Span[1023] == 0);
        }
        Expect(weights.Close() == CloseResult.AlreadyClosed && weights.State == State.Held);
        Expect(weights.Why().Entries[1] is { Role: Role.Retains, Name: "context", Bytes: 64, Line: > 0 });
        Fails<StillHeldException>(Status.StillHeld, () => weights.Unload());
        Fails<ObjectDisposedException>(Status.Closed, () => weights.Lease());
        context.Unretain(weights);
        Expect(weights.IsDestroyed && NativeObject.Borrow(context.Detach()).IsOpen);
        Expect(context.Describe().Entries[0].Kind == Kind.NativeObject);
    }

    private static void Budgets(Scope scope)
    {
        using var inner = new Scope("inner", budget: 8192, owner: scope);
        Fails<OutOfMemoryException>(Status.OverBudget, () => inner.Allocate(8193));
        NativeBuffer moved = scope.Allocate(4096);
        moved.MoveTo(inner);
        Expect(moved.Derive(1024).Scope.Handle == inner.Handle && inner.List().Entries.Count == 3);
        Expect(inner.Usage() is { LiveCount: 2, LiveBytes: 5120, LimitBytes: 8192 } && ByteSize.Parse("8K").Bytes == 8192);
        inner.SetBudget(null, Space.Host);
        inner.Seal();
        Fails<SealedException>(Status.Sealed, () => inner.Allocate(1));
        inner.Unseal();
        using (inner.Enter()) Expect(Scope.Current.LiveBytes == 5120);
    }

    private static async Task ForeignObjects()
    {
        using var scope = new Scope("foreign");
        var stream = new MemoryStream(new byte[3]);
        Adopted<MemoryStream> engine = scope.Adopt(stream, "engine", bytes: 64, new AdoptOptions { Reservation = scope.Reserve(64) });
        Expect(engine.Use(inside => inside.Length) == 3);
        Expect(await engine.Use(inside => inside.ReadAsync(new byte[8]).AsTask()) == 3);
        Expect(engine.Close() == CloseResult.Released && !stream.CanRead);
        Adopted<IntPtr> faulty = scope.Adopt(new IntPtr(64), "Pointer", _ => throw new IOException());
        Fails<DestructorFailedException>(Status.DestructorFailed, () => faulty.Close());
        scope.Wrap(Marshal.AllocHGlobal(16), 16, Marshal.FreeHGlobal).Fill(1);
    }

    private static void Buffers(Scope scope)
    {
        byte[] bytes = new byte[64];
        NativeBuffer text = scope.Wrap(bytes.AsMemory());
        NativeBuffer packed = scope.Allocate(64, options: new BufferOptions { Encoded = true });
        text.Write(new byte[] { 1, 2, 3 }, offset: 8);
        text.View(8, 3, "word").CopyTo(1, packed, 0, 2);
        packed.WithSpan<float>(span => span[4] = 1.5f);
        Expect(bytes[8] == 1 && packed.WithReadOnlySpan<float, float>(span => span[4]) == 1.5f);
        packed.SetEncoding(2, 100, encoding: 7);
        Expect(packed.ToArray<byte>().SequenceEqual(new byte[] { 2, 3 }) && packed.Length == 2);
        Expect(packed.Info() is { IsEncoded: true, Capacity: 64, DecodedBytes: 100, Encoding: 7 });
        Fails<ArgumentOutOfRangeException>(Status.OutOfRange, () => text.Read(new byte[8].AsSpan(), 60));
        Expect(packed.Collect() == 64 && packed.Info().IsCollected);
        packed.Restore();
    }

    private static void Workspaces(Scope scope)
    {
        using var step = new Workspace("step", new WorkspaceOptions { Size = "4K", Overflow = Overflow.Spill }, scope);
        step.Allocate(4096);
        step.Allocate(64);
        Expect(step.Info() is { UsedBytes: 4096, SpilledBytes: 64 } && step.Reset() == CloseResult.Released);
    }

    private static void Devices(Scope scope)
    {
        Space device = Space.Parse("cuda:0");
        NativeBuffer mirror = scope.Allocate(256, options: new BufferOptions { Space = device, Mirrored = true });
        NativeBuffer pinned = scope.Allocate(256, options: new BufferOptions { Space = Space.Pinned });
        using var first = new CudaStream(device);
        using var second = new CudaStream(device, IntPtr.Zero, scope);
        pinned.Fill(5);
        pinned.CopyTo(mirror, first);
        second.WaitFor(first);
        second.Synchronize();
        using Lease lease = mirror.Lease(Access.ReadWrite, Side.Host);
        Expect(lease.Memory.Span[255] == 5 && Space.DeviceCount == 1 && device.IsDevice);
        Expect(device.Traffic(Direction.ToDevice).Bytes == 256 && device.Figures().GeneralBytes >= 256);
    }

    private static void Plans(Scope scope)
    {
        using var list = new Plan();
        var chunks = new Chunks();
        int slot = list.AddSlot(Space.Host, capacity: "1K", allocator: chunks);
        list.AddBuffer(1024, 0, 1, "early", slot, alignment: 64);
        int late = list.AddBuffer(1024, lower: 1, upper: 2);
        Expect(list.Solve(search: false, threads: 1));
        using (var arena = new Arena("arena", scope))
        {
            list.Reserve(arena);
            Expect(list.Need(slot) is { Fit: Fit.Fits, RequiredBytes: 1024 } && list.Place(late).Chunk != null && chunks.Out == 1);
        }
        using var graph = new Plan();
        graph.AddSlot();
        int input = graph.AddNode(new PlanNode(1024) { Name = "input", IsInput = true });
        int relu = graph.AddNode(new PlanNode(1024) { Sources = new[] { input }, InPlace = new[] { input } });
        int half = graph.AddNode(new PlanNode(512) { ViewOf = relu, ViewOffset = 512, IsOutput = true });
        Expect(graph.Solve(TimeSpan.FromSeconds(1)) && graph.Place(half).Offset == 512 && chunks.Out == 0);
    }

    private sealed class Chunks : ChunkAllocator
    {
        public int Out { get; private set; }

        protected override IntPtr Allocate(long bytes)
        {
            Out++;
            return Marshal.AllocHGlobal(new IntPtr(bytes));
        }

        protected override void Destroy(IntPtr chunk)
        {
            Out--;
            Marshal.FreeHGlobal(chunk);
        }
    }
}
