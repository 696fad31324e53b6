using System.Buffers;

namespace Tenure.Tests;

internal static class BufferTests
{
    public static void SpansCopiesAndViewsSeeTheSameBytes()
    {
        NativeBuffer buffer = Scope.Current.Allocate(16, options: new() { Zeroed = true });
        buffer.WithSpan<float>(values => values[0] = 1.5f);
        buffer.View(8, 8).Write(new[] { 3f, 4f });
        buffer.CopyTo(0, buffer, 4, 4);
        Same(buffer.ToArray<float>(), 1.5f, 1.5f, 3, 4);
        Equal(4, buffer.WithReadOnlySpan<float, float>(values => values[^1]));
        Throws<OutOfRangeException>(() => buffer.Write(new[] { 1f }, 13));
        Throws<InvalidOperationException>(() => buffer.View(0, 6).ToArray<float>());
        Same(Scope.Current.Allocate(0).ToArray<int>());
        Scope.Current.Allocate(0).WithSpan(bytes => Equal(0, bytes.Length));
    }

    public static void EveryUseAfterDisposeThrows()
    {
        NativeBuffer buffer = Scope.Current.Allocate(8), other = Scope.Current.Allocate(8);
        buffer.Dispose();
        buffer.Dispose();
        Action[] uses =
        {
            () => _ = buffer.Length, () => _ = buffer.Scope, () => buffer.WithSpan(_ => { }), () => buffer.ToArray<byte>(),
            () => buffer.Write(new byte[1]), () => buffer.CopyTo(other), () => other.CopyTo(buffer), () => buffer.Lease(),
            () => buffer.Allocate(1), () => buffer.Collect(), () => buffer.Restore(),
        };
        Array.ForEach(uses, use => Throws<ObjectDisposedException>(use));
        Contains("destroyed", buffer);
    }

    public static void ASpanKeepsItsMemoryThroughACloseAndAnException()
    {
        var request = new Scope("request");
        NativeBuffer buffer = request.Allocate(8 << 20);
        Throws<FormatException>(() => buffer.WithSpan(bytes =>
        {
            Equal(CloseResult.Held, Task.Run(request.Close).Result);
            TenureRuntime.Purge();
            bytes.Fill(1);
            throw new FormatException();
        }));
        True(request.IsDestroyed);
    }

    public static async Task MemoryOutlivesItsScopeButNotItsLease()
    {
        var request = new Scope("request");
        Lease lease = request.Allocate(4).Lease();
        Memory<byte> memory = lease.Memory;
        request.Dispose();
        await new MemoryStream(new byte[] { 1, 2, 3, 4 }).ReadAsync(memory);
        Same(lease.AsReadOnlyMemory<byte>(1, 2).ToArray(), (byte)2, (byte)3);
        lease.Dispose();
        True(request.IsDestroyed);
        Throws<ClosedException>(() => memory.ToArray());
        Throws<ClosedException>(() => memory.Pin());
        Throws<ClosedException>(() => _ = lease.Address);
    }

    public static void PinnedMemoryOutlivesItsLease()
    {
        NativeBuffer buffer = Scope.Current.Allocate(8);
        Lease lease = buffer.Lease();
        MemoryHandle first = lease.Memory.Pin(), copy = first, second = lease.Memory[8..].Pin();
        lease.Dispose();
        buffer.Dispose();
        first.Dispose();
        copy.Dispose();
        Equal(State.Held, buffer.State);
        second.Dispose();
        True(buffer.IsDestroyed);
    }

    public static void MemoryIsRefusedWhereItWouldNotBeSafe()
    {
        using Lease reading = Scope.Current.Allocate(8).Lease(Access.Read);
        Throws<InvalidOperationException>(() => _ = reading.Memory);
        Throws<ArgumentOutOfRangeException>(() => reading.AsReadOnlyMemory<int>(4, 2));
        Throws<ArgumentOutOfRangeException>(() => reading.AsReadOnlyMemory<int>(9, 0));
        Throws<ArgumentOutOfRangeException>(() => reading.AsReadOnlyMemory<int>(0, -1));
        using Lease foreign = Scope.Current.Adopt(new CountedHandle(), bytes: 1 << 20).Lease();
        Throws<InvalidOperationException>(() => _ = foreign.Memory);
    }

    public static void ABufferOver2GiBIsReachedThroughWindows()
    {
        const long Bytes = (2L << 30) + 8;
        using NativeBuffer large = Scope.Current.Allocate(Bytes);
        Contains("View", Throws<InvalidOperationException>(() => large.WithSpan(_ => { })).Message);
        large.WithSpan<long>(values => values[^1] = 42);
        using Lease lease = large.Lease();
        Same(lease.AsMemory<long>(Bytes - 8).ToArray(), 42);
    }

    public static void ClosingRacesWithEveryKindOfUse()
    {
        for (int round = 0; round < 100; round++)
        {
            var request = new Scope("request");
            NativeBuffer buffer = request.Allocate(64 << 10, options: new() { Zeroed = true });
            using var started = new SemaphoreSlim(0);
            Task user = Task.Run(() => Throws<ClosedException>(() =>
            {
                for (started.Release(); ;)
                {
                    buffer.WithSpan(bytes => bytes.Clear());
                    using NativeBuffer copy = buffer.Derive(buffer.Length);
                    buffer.CopyTo(copy);
                    Equal(0, copy.ToArray<byte>()[^1]);
                }
            }));
            started.Wait();
            request.Dispose();
            user.Wait();
            True(request.IsDestroyed);
        }
    }

    public static void AManagedArrayIsWrappedWithoutACopy()
    {
        int[] values = { 1, 2, 3 };
        using NativeBuffer buffer = Scope.Current.Wrap(values.AsMemory(1));
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        buffer.Fill(0);
        Same(values, 1, 0, 0);
        Equal(8, Scope.Current.LiveBytes);
    }

    public static void AnEncodedBufferHasALengthOfItsOwn()
    {
        NativeBuffer packed = Scope.Current.Allocate(100, options: new() { Encoded = true });
        packed.SetEncoding(10, 400, 7);
        BufferInfo info = packed.Info();
        Equal((10L, 100L, 400L, 7UL, true, false), (info.Length, info.Capacity, info.DecodedBytes, info.Encoding, info.IsEncoded, info.IsView));
    }

    public static void AWorkspaceLearnsItsSize()
    {
        using var loop = new Workspace("loop");
        for (int cycle = 0; cycle < 3; cycle++)
        {
            Equal(CloseResult.Released, loop.Reset());
            loop.Allocate(1 << 20);
        }
        WorkspaceInfo info = loop.Info();
        Equal((3L, 1L << 20, 0L), (info.Cycles, info.UsedBytes, info.SpilledBytes));
        True(Space.Host.Figures().WorkspaceBytes >= 1 << 20);
        using var strict = new Workspace("strict", new() { Size = "4K", Overflow = Overflow.Fail });
        Throws<NativeOutOfMemoryException>(() => strict.Allocate(8192));
    }
}
