namespace Tenure.Interop;

/// <summary>A lease on models, from its asking until it is granted.</summary>
internal static unsafe class ModelRequest
{
    /// <summary>True if it was granted at once. Otherwise <paramref name="decided"/>, if given, ends with the wait.</summary>
    public static bool Ask(
        ulong models, ReadOnlySpan<string> names, uint milliseconds, uint site, TaskCompletionSource? decided, Span<IntPtr> objects, out ulong lease)
    {
        // Each name ends in a zero.
        byte[] text = names.Length == 1 ? Utf8(names[0]) : names.ToArray().SelectMany(Utf8).ToArray();
        byte** starts = stackalloc byte*[Math.Min(names.Length, 64) + 1];
        fixed (byte* first = text)
        fixed (IntPtr* found = objects)
        {
            starts[0] = first;
            for (int at = 1; at < Math.Min(names.Length, 64); at++)
            {
                starts[at] = starts[at - 1] + MemoryMarshal.CreateReadOnlySpanFromNullTerminated(starts[at - 1]).Length + 1;
            }
            IntPtr context = decided is null ? IntPtr.Zero : GCHandle.ToIntPtr(GCHandle.Alloc(decided));
            ulong made;
            int status = tenure_models_request(models, starts, (nuint)names.Length, milliseconds, site, decided is null ? null : &Notify, context, &made, found);
            if (status != Pending && decided is not null)
            {
                GCHandle.FromIntPtr(context).Free();
            }
            lease = made;
            return Errors.Check(status) != Pending;
        }
    }

    /// <summary>A failure ends the lease.</summary>
    public static void Await(ulong lease, Span<IntPtr> objects)
    {
        fixed (IntPtr* found = objects)
        {
            while (Errors.Check(tenure_models_await(lease, uint.MaxValue, found)) == Pending)
            {
            }
        }
    }

    private static byte[] Utf8(string name) => Arguments.Utf8(Arguments.Required(name), nameof(name))!;

    [UnmanagedCallersOnly]
    private static void Notify(IntPtr context)
    {
        var handle = GCHandle.FromIntPtr(context);
        ((TaskCompletionSource)handle.Target!).TrySetResult();
        handle.Free();
    }
}
