namespace Tenure.Interop;

/// <summary>The managed end of an adopted object or of wrapped memory. It lives until its destructor has run.</summary>
internal sealed unsafe class Foreign
{
    private static readonly ConditionalWeakTable<object, byte[]> Identities = new();

    private readonly Action<IntPtr>? destroy;
    private readonly SynchronizationContext? executor;

    private Foreign(Action<IntPtr>? destroy, SynchronizationContext? executor)
    {
        this.destroy = destroy;
        this.executor = executor;
    }

    /// <summary>Adopts the pointer or, with no type, wraps it as a buffer.</summary>
    public static ulong Register(
        Owner owner, IntPtr pointer, string? type, Action<IntPtr>? destroy, string? name, long bytes, AdoptOptions? options, uint site)
    {
        RawAdoptOptions raw = Sized<RawAdoptOptions>() with
        {
            Site = site,
            Space = options?.Space.Number ?? 0,
            Measured = options?.Measured == true ? 1u : 0,
            Bytes = Arguments.Unsigned(bytes),
            Executor = options?.Executor is null ? null : &Post,
            Reservation = options?.Reservation?.Handle ?? 0,
        };
        fixed (byte* rawName = Arguments.Utf8(name), rawType = Arguments.Utf8(type))
        {
            var context = GCHandle.Alloc(new Foreign(destroy, options?.Executor));
            raw.Name = rawName;
            raw.Context = GCHandle.ToIntPtr(context);
            ulong made;
            int status = type is null
                ? tenure_wrap(owner.Handle, pointer, &Destroy, &raw, &made)
                : tenure_adopt(owner.Handle, pointer, rawType, &Destroy, &raw, &made);
            if (status < 0)
            {
                context.Free();
            }
            owner.Check(status, options);
            Collector.Charged(options?.Space ?? Space.Host, bytes);
            return made;
        }
    }

    /// <summary>An address that stands for a managed object, so that tenure can tell when it is adopted twice.</summary>
    public static IntPtr IdentityOf(object value) =>
        Marshal.UnsafeAddrOfPinnedArrayElement(Identities.GetValue(value, _ => GC.AllocateArray<byte>(1, pinned: true)), 0);

    /// <summary>Disposes a handle, and drops the reference that was taken when it was adopted.</summary>
    public static void Release(SafeHandle handle)
    {
        try
        {
            handle.Dispose();
        }
        finally
        {
            handle.DangerousRelease();
        }
        if (!handle.IsClosed)
        {
            throw new InvalidOperationException(
                $"The {handle.GetType().Name} is disposed but not freed yet: a running call or a DangerousAddRef that tenure " +
                "cannot see still holds it. Make calls inside Use, and declare holders with Retain.");
        }
    }

    [UnmanagedCallersOnly]
    private static int Destroy(IntPtr pointer, IntPtr context)
    {
        var handle = GCHandle.FromIntPtr(context);
        try
        {
            ((Foreign)handle.Target!).destroy?.Invoke(pointer);
            return 0;
        }
        catch (Exception error)
        {
            return Errors.DestructorThrew(error);
        }
        finally
        {
            handle.Free();
        }
    }

    [UnmanagedCallersOnly]
    private static void Post(ulong handle, IntPtr context)
    {
        try
        {
            var foreign = (Foreign)GCHandle.FromIntPtr(context).Target!;
            foreign.executor!.Post(_ => Errors.Ignore(tenure_run_destructor(handle)), null);
        }
        catch (Exception)
        {
            // Its thread is gone, and no other may destroy it. Why() shows it as waiting.
        }
    }
}
