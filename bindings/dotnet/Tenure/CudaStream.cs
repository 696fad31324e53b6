namespace Tenure;

/// <summary>A queue of work on a device. The address of a lease on it is its CUstream. Closing it lets the work finish.</summary>
public sealed unsafe class CudaStream : NativeObject
{
    public CudaStream(
        Space device, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        owner ??= Scope.Current;
        ulong made;
        Check(tenure_stream_create(owner.Handle, device.Number, Sites.At(line, file, member), &made));
        Own(made, owner);
    }

    /// <summary>Names a CUstream that stays yours, and must outlive all that uses it. Zero is the default stream.</summary>
    public CudaStream(
        Space device, IntPtr existing, Owner? owner = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        owner ??= Scope.Current;
        ulong made;
        Check(tenure_stream_wrap(owner.Handle, device.Number, existing, Sites.At(line, file, member), &made));
        Own(made, owner);
    }

    /// <summary>Waits for its work, and ends the leases that waited for it.</summary>
    public void Synchronize() => Check(tenure_stream_synchronize(Handle));

    /// <summary>Its later work starts after the work that <paramref name="earlier"/> has now. It does not block.</summary>
    public void WaitFor(CudaStream earlier) => Check(tenure_stream_wait(Handle, Arguments.Required(earlier).Handle), earlier);
}
