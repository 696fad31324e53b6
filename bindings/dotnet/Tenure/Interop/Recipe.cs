using System.Text;

namespace Tenure.Interop;

/// <summary>The callbacks of one version of a model. They run on tenure's thread, and no exception may leave them.</summary>
internal sealed unsafe class Recipe
{
    private const uint Collect = 1, Name = 2, End = 3;
    private const uint Gone = 0, Alive = 1, Closed = 2;
    private const uint CSharp = 2;

    private readonly Func<object?> load;
    private readonly Action<object>? unload;

    public Recipe(Func<object?> load, Action<object>? unload) => (this.load, this.unload) = (load, unload);

    /// <summary>What the last load threw.</summary>
    public Exception? Failure { get; private set; }

    /// <summary>Under a lease.</summary>
    public static object ModelAt(IntPtr handle) => Target<Copy>(handle).Model!;

    public void Register(ulong models, string name, ModelOptions? options, uint flags, uint site)
    {
        const uint Pinned = 1;
        RawModel raw = Sized<RawModel>() with
        {
            Site = site,
            Load = &Load,
            Unload = &Unload,
            Check = &Check,
            Forget = &Forget,
            Flags = flags | (options?.Pinned == true ? Pinned : 0),
            IdleMilliseconds = options?.IdleTimeout is { } idle && idle != Timeout.InfiniteTimeSpan ? Math.Max(Arguments.Milliseconds(idle), 1) : 0,
        };
        fixed (byte* rawName = Arguments.Utf8(Arguments.Required(name), nameof(name)), guess = Arguments.Utf8(options?.Size), file = Arguments.Utf8(options?.File))
        {
            var context = GCHandle.Alloc(this);
            raw.Guess = guess;
            raw.File = file;
            raw.Context = GCHandle.ToIntPtr(context);
            int status = tenure_models_add(models, rawName, &raw);
            if (status < 0)
            {
                context.Free();
            }
            Errors.Check(status);
        }
    }

    private static T Target<T>(IntPtr handle) => (T)GCHandle.FromIntPtr(handle).Target!;

    private static string Words(Exception error) => $"{error.GetType().Name}: {error.Message}";

    private static void Write(string words, byte* text, int size)
    {
        byte[] bytes = Encoding.UTF8.GetBytes(words);
        int length = Math.Min(bytes.Length, size - 1);
        bytes.AsSpan(0, length).CopyTo(new Span<byte>(text, length));
        text[length] = 0;
    }

    [UnmanagedCallersOnly]
    private static int Load(IntPtr context, RawLoad* result)
    {
        Recipe recipe = Target<Recipe>(context);
        try
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            var copy = new Copy { Model = recipe.load() ?? throw new InvalidOperationException("It returned null.") };
            result->ManagedBytes = GC.GetAllocatedBytesForCurrentThread() - before;
            result->Model = GCHandle.ToIntPtr(GCHandle.Alloc(copy));
            recipe.Failure = null;
            return 0;
        }
        catch (Exception error)
        {
            recipe.Failure = error;
            Write(Words(error), result->Error, RawLoad.ErrorSize);
            return 1;
        }
    }

    [UnmanagedCallersOnly]
    private static int Unload(IntPtr handle, IntPtr context)
    {
        Copy copy = Target<Copy>(handle);
        object model = copy.Model!;
        copy.Model = null;
        try
        {
            // .NET shares its strings, and copies its plain values, so their lives tell nothing.
            copy.Witness = GCHandle.Alloc(model is string or ValueType ? null : model, GCHandleType.Weak);
            copy.WasTold = Target<Recipe>(context).Free(model);
            return 0;
        }
        catch (Exception error)
        {
            copy.Complaint = $"the unloader threw {Words(error)}";
            return 1;
        }
    }

    private bool Free(object model)
    {
        if (unload is not null)
        {
            unload(model);
        }
        else if (model is IDisposable disposable)
        {
            disposable.Dispose();
        }
        else if (model is IAsyncDisposable later)
        {
            later.DisposeAsync().AsTask().GetAwaiter().GetResult();
        }
        // A handle frees nothing while a call or a DangerousAddRef still holds it.
        return model is SafeHandle safe ? safe.IsClosed : unload is not null || model is IDisposable or IAsyncDisposable;
    }

    [UnmanagedCallersOnly]
    private static uint Check(IntPtr handle, IntPtr context, uint question, byte* holder, nuint size)
    {
        Copy copy = Target<Copy>(handle);
        if (question == End)
        {
            if (copy.Witness.IsAllocated)
            {
                copy.Witness.Free();
            }
            GCHandle.FromIntPtr(handle).Free();
            return Gone;
        }
        if (question == Collect)
        {
            Collector.CollectAndWait();
        }
        if (question == Name)
        {
            bool isNamed = copy.IsAlive() && tenure_name_holder(CSharp, IntPtr.Zero, GCHandle.ToIntPtr(copy.Witness), holder, size) >= 0;
            string?[] parts = { isNamed ? TextAt((IntPtr)holder) : null, copy.Complaint };
            Write(string.Join("; ", parts.OfType<string>()), holder, (int)size);
        }
        return !copy.IsAlive() ? Gone : copy.WasTold ? Closed : Alive;
    }

    [UnmanagedCallersOnly]
    private static void Forget(IntPtr context) => GCHandle.FromIntPtr(context).Free();

    private sealed class Copy
    {
        public object? Model;
        public GCHandle Witness;
        public bool WasTold;
        public string? Complaint;

        // Apart, so that no variable of the caller has the model during a collection.
        [MethodImpl(MethodImplOptions.NoInlining)]
        public bool IsAlive() => Witness.IsAllocated && Witness.Target is not null;
    }
}
