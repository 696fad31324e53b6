namespace Tenure.Interop;

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct RawLoad
{
    public const int ErrorSize = 1024;

    public uint Size, Reserved;
    public IntPtr Model;
    public long ManagedBytes;
    public fixed byte Error[ErrorSize];
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct RawModel
{
    public uint Size, Site;
    public delegate* unmanaged<IntPtr, RawLoad*, int> Load;
    public delegate* unmanaged<IntPtr, IntPtr, int> Unload;
    public IntPtr Context;
    public byte* Guess, File;
    public uint Flags, IdleMilliseconds;
    public delegate* unmanaged<IntPtr, IntPtr, uint, byte*, nuint, uint> Check;
    public delegate* unmanaged<IntPtr, void> Forget;
}

[StructLayout(LayoutKind.Sequential)]
internal struct RawModelStats
{
    public int Size, Loaded;
    public long LiveBytes, UnreturnedBytes, SizeBytes, PeakBytes, BudgetBytes;
    public long Hits, Waits, Loads, Evictions, Failures, LoadNanoseconds, WaitNanoseconds;
}

/// <summary>The calls of include/tenure/models.h.</summary>
internal static unsafe partial class Native
{
    public const int Pending = 3;

    [DllImport(Loader.Name)] public static extern int tenure_models_create(byte* name, byte* budget, ulong* models);
    [DllImport(Loader.Name)] public static extern int tenure_models_add(ulong models, byte* name, RawModel* model);
    [DllImport(Loader.Name)] public static extern int tenure_models_pin(ulong models, byte* name, int pinned);
    [DllImport(Loader.Name)] public static extern int tenure_models_request(ulong models, byte** names, nuint count, uint milliseconds, uint site, delegate* unmanaged<IntPtr, void> notify, IntPtr context, ulong* lease, IntPtr* objects);
    [DllImport(Loader.Name)] public static extern int tenure_models_await(ulong lease, uint milliseconds, IntPtr* objects);
    [DllImport(Loader.Name)] public static extern int tenure_models_release(ulong lease);
    [DllImport(Loader.Name)] public static extern int tenure_models_unload(ulong models, byte* name, uint milliseconds);
    [DllImport(Loader.Name)] public static extern int tenure_models_why(ulong models, IntPtr* report);
    [DllImport(Loader.Name)] public static extern int tenure_models_stats(ulong models, byte* name, uint space, RawModelStats* stats);
    [DllImport(Loader.Name)] public static extern int tenure_models_close(ulong models);
    [DllImport(Loader.Name)] public static extern int tenure_name_holder(uint language, IntPtr runtime, IntPtr handle, byte* holder, nuint size);
}
