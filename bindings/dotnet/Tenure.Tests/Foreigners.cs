namespace Tenure.Tests;

internal sealed class Disposable : IDisposable
{
    private readonly Action dispose;

    public Disposable(Action dispose) => this.dispose = dispose;

    public void Dispose() => dispose();
}

/// <summary>Another library's handle, which counts its releases.</summary>
internal sealed class CountedHandle : SafeHandle
{
    public CountedHandle(bool valid = true) : base(IntPtr.Zero, ownsHandle: true) => SetHandle(valid ? Marshal.AllocHGlobal(16) : IntPtr.Zero);

    public int Releases { get; private set; }
    public override bool IsInvalid => handle == IntPtr.Zero;

    protected override bool ReleaseHandle()
    {
        Marshal.FreeHGlobal(handle);
        Releases++;
        return true;
    }
}
