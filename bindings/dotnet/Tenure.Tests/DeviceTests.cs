namespace Tenure.Tests;

/// <summary>These run against the CUDA test driver.</summary>
internal static class DeviceTests
{
    private static readonly Space Device = Space.Cuda(0);

    public static void BytesTravelThroughEverySpace()
    {
        Equal(3, Space.DeviceCount);
        NativeBuffer last = Scope.Current.Wrap<int>(new[] { 1, 2, 3 });
        foreach (string name in new[] { "pinned", "cuda:0", "cuda:1", "host" })
        {
            NativeBuffer next = Scope.Current.Allocate(12, options: new() { Space = Space.Parse(name) });
            last.CopyTo(next);
            Equal(name, next.Space.ToString());
            last = next;
        }
        Same(last.ToArray<int>(), 1, 2, 3);
        Equal(12, Scope.Current.Usage(Device).LiveBytes);
        Throws<UnavailableException>(() => Scope.Current.Allocate(1, options: new() { Space = Space.Cuda(9) }));
        Scope.Current.SetBudget(12, Device);
        Throws<NativeOutOfMemoryException>(() => Scope.Current.Allocate(1, options: new() { Space = Device }));
    }

    public static void DeviceMemoryGivesNoSpan()
    {
        NativeBuffer buffer = Scope.Current.Allocate(8, options: new() { Space = Device });
        Throws<InvalidArgumentException>(() => buffer.WithSpan(_ => { }));
        using Lease lease = buffer.Lease();
        Contains("cuda:0", Throws<InvalidOperationException>(() => _ = lease.Memory).Message);
        Scope.Current.Allocate(8, options: new() { Space = Space.Pinned }).WithSpan(bytes => bytes.Clear());
    }

    public static void AMirrorCopiesOnlyWhenASideIsStale()
    {
        NativeBuffer mirror = Scope.Current.Allocate(8, options: new() { Space = Device, Mirrored = true });
        mirror.Fill(7);
        long before = Device.Traffic(Direction.ToHost).Copies;
        Equal(7, mirror.WithReadOnlySpan<byte, int>(bytes => bytes[0]));
        True(mirror.Info() is { IsMirrored: true, HostIsCurrent: true, DeviceIsCurrent: true });
        mirror.WithSpan(bytes => Throws<BusyException>(() => mirror.Lease()));
        True(mirror.Info() is { HostIsCurrent: true, DeviceIsCurrent: false });
        Equal(before + 1, Device.Traffic(Direction.ToHost).Copies);
    }

    public static void QueuedWorkKeepsItsBuffer()
    {
        using CudaStream stream = new(Device), standard = new(Device, IntPtr.Zero);
        NativeBuffer buffer = Scope.Current.Allocate(8, options: new() { Space = Device });
        test_cuda_hold_streams(1);
        buffer.Fill(1, stream);
        standard.WaitFor(stream);
        TenureRuntime.ReleaseGraphMemory();
        Equal(CloseResult.Held, buffer.Close());
        stream.Synchronize();
        test_cuda_hold_streams(0);
        buffer.Unload(TimeSpan.FromSeconds(30));
        Equal(0UL, test_cuda_violations());
    }

    public static void PurgingEmptiesADevice()
    {
        Space spare = Space.Cuda(2);
        NativeBuffer buffer = Scope.Current.Allocate(4 << 20, options: new() { Space = spare });
        Throws<BusyException>(spare.ReleaseContext);
        buffer.Dispose();
        spare.ReleaseContext();
        True(spare.Figures() is { GeneralBytes: 0, CachedBytes: 0, PeakBytes: >= 4 << 20 });
    }

    [DllImport("libcuda.so.1")] private static extern void test_cuda_hold_streams(int hold);
    [DllImport("libcuda.so.1")] private static extern ulong test_cuda_violations();
}
