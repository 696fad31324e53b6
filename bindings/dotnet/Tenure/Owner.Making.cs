using System.Buffers;

namespace Tenure;

// The compiler fills in `line`, `file` and `member`. A helper can take them too and pass them on.
public abstract unsafe partial class Owner
{
    /// <summary>A buffer with undefined contents, unless it is zeroed. What an object makes is a part of it.</summary>
    /// <exception cref="NativeOutOfMemoryException">With the scope that refused and its largest holders.</exception>
    public NativeBuffer Allocate(
        long bytes, string? name = null, BufferOptions? options = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        new(MakeBuffer(derived: false, bytes, name, options, Sites.At(line, file, member)), this);

    /// <summary>Claims budget before an engine allocates. Pass it in <see cref="AdoptOptions"/>, or dispose it.</summary>
    public Reservation Reserve(
        long bytes, Space space = default,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
    {
        ulong made;
        Check(tenure_reserve(Handle, space.Number, Arguments.Unsigned(bytes), Sites.At(line, file, member), &made));
        return new Reservation(made, this);
    }

    /// <summary>
    /// Takes over a <see cref="SafeHandle"/> or anything else disposable, and disposes it once it is closed and unheld.
    /// A SafeHandle stays valid until then, even if someone else disposes it. After a failure it is still yours.
    /// </summary>
    public Adopted<T> Adopt<T>(
        T value, string? name = null, long bytes = 0, AdoptOptions? options = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
        where T : class, IDisposable
    {
        if (Arguments.Required(value) is Owner or Tenure.Lease)
        {
            throw new ArgumentException("tenure has it already. MoveTo gives an object a new owner.", nameof(value));
        }
        var handle = value as SafeHandle;
        if (handle is { IsInvalid: true })
        {
            throw new ArgumentException("The handle is invalid: the call that made it failed.", nameof(value));
        }
        bool referenced = false;
        try
        {
            handle?.DangerousAddRef(ref referenced);
            IntPtr address = handle?.DangerousGetHandle() ?? IntPtr.Zero;
            Action<IntPtr> destroy = handle is null ? _ => value.Dispose() : _ => Foreign.Release(handle);
            ulong made = Foreign.Register(
                this, address == IntPtr.Zero ? Foreign.IdentityOf(value) : address, value.GetType().Name, destroy,
                name, bytes, options, Sites.At(line, file, member));
            referenced = false;
            return new Adopted<T>(made, this, value);
        }
        finally
        {
            if (referenced)
            {
                handle!.DangerousRelease();
            }
        }
    }

    /// <summary>Takes over a native object, such as a "llama_model". After a failure it is still yours.</summary>
    public Adopted<IntPtr> Adopt(
        IntPtr address, string type, Action<IntPtr>? destroy, string? name = null, long bytes = 0, AdoptOptions? options = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        new(Foreign.Register(this, address, Arguments.Required(type), destroy, name, bytes, options, Sites.At(line, file, member)), this, address);

    /// <summary>A buffer over managed memory, with no copy. It stays pinned until the buffer is destroyed.</summary>
    public NativeBuffer Wrap<T>(
        Memory<T> memory, string? name = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "")
        where T : unmanaged
    {
        MemoryHandle pin = memory.Pin();
        try
        {
            var exact = new AdoptOptions { Measured = true };
            return Wrap((IntPtr)pin.Pointer, (long)memory.Length * sizeof(T), _ => pin.Dispose(), name, exact, line, file, member);
        }
        catch
        {
            pin.Dispose();
            throw;
        }
    }

    /// <summary>A buffer over native memory, which must stay valid until <paramref name="release"/> is called.</summary>
    public NativeBuffer Wrap(
        IntPtr address, long bytes, Action<IntPtr>? release, string? name = null, AdoptOptions? options = null,
        [CallerLineNumber] int line = 0, [CallerFilePath] string file = "", [CallerMemberName] string member = "") =>
        new(Foreign.Register(this, address, null, release, name, bytes, options, Sites.At(line, file, member)), this);

    [SkipLocalsInit]
    private protected ulong MakeBuffer(bool derived, long bytes, string? name, BufferOptions? options, uint site)
    {
        var raw = new RawBufferOptions { Size = (uint)sizeof(RawBufferOptions), Site = site };
        if (options is not null)
        {
            raw.Space = options.Space.Number;
            raw.Flags = (uint)options.Flags;
            raw.Alignment = Arguments.Unsigned(options.Alignment);
            raw.Stream = options.Stream?.Handle ?? 0;
        }
        ulong made, wanted = Arguments.Unsigned(bytes);
        fixed (byte* rawName = Arguments.Utf8(name))
        {
            raw.Name = rawName;
            Check(derived ? tenure_derive(Handle, wanted, &raw, &made) : tenure_allocate(Handle, wanted, &raw, &made), options);
        }
        Collector.Charged(new Space(raw.Space), bytes);
        return made;
    }
}
