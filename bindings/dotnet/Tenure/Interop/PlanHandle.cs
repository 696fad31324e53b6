namespace Tenure.Interop;

internal sealed class PlanHandle : SafeHandle
{
    public PlanHandle() : base(IntPtr.Zero, ownsHandle: true) { }

    public override bool IsInvalid => handle == IntPtr.Zero;

    /// <summary>One for each slot. The native plan may call them until it is freed.</summary>
    public List<ChunkAllocator?>? Allocators { get; set; }

    protected override bool ReleaseHandle()
    {
        tenure_plan_free(handle);
        for (int slot = 0; slot < Allocators?.Count; slot++)
        {
            Allocators[slot]?.DropUser();
        }
        return true;
    }
}
