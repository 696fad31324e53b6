using System.Runtime.ExceptionServices;

namespace Tenure;

/// <summary>Gives a plan's slot an engine's own memory. It stays alive while a plan or a chunk needs it.</summary>
public abstract unsafe class ChunkAllocator
{
    [ThreadStatic]
    private static Exception? allocateError;

    private readonly object gate = new();
    private GCHandle self;
    private int users;

    /// <summary>The address of the chunk's leases, which tenure does not read. Zero if there is no room.</summary>
    protected abstract IntPtr Allocate(long bytes);

    protected abstract void Destroy(IntPtr chunk);

    /// <summary>An allocator that threw is a fault, and must not pass for a lack of memory.</summary>
    internal static void RethrowIf(bool failed)
    {
        Exception? error = allocateError;
        allocateError = null;
        if (failed && error is not null and not OutOfMemoryException)
        {
            ExceptionDispatchInfo.Throw(error);
        }
    }

    internal void Serve(ref RawPlanSlot slot)
    {
        slot.Context = AddUser();
        slot.Allocate = &AllocateChunk;
        slot.Destroy = &DestroyChunk;
    }

    internal void DropUser()
    {
        lock (gate)
        {
            if (--users == 0)
            {
                self.Free();
            }
        }
    }

    private IntPtr AddUser()
    {
        lock (gate)
        {
            if (users++ == 0)
            {
                self = GCHandle.Alloc(this);
            }
            return GCHandle.ToIntPtr(self);
        }
    }

    private static ChunkAllocator Of(IntPtr context) => (ChunkAllocator)GCHandle.FromIntPtr(context).Target!;

    [UnmanagedCallersOnly]
    private static IntPtr AllocateChunk(ulong bytes, IntPtr context)
    {
        try
        {
            IntPtr chunk = Of(context).Allocate((long)bytes);
            if (chunk != IntPtr.Zero)
            {
                Of(context).AddUser();
            }
            return chunk;
        }
        catch (Exception error)
        {
            allocateError = error;
            return IntPtr.Zero;
        }
    }

    [UnmanagedCallersOnly]
    private static int DestroyChunk(IntPtr chunk, IntPtr context)
    {
        try
        {
            Of(context).Destroy(chunk);
            return 0;
        }
        catch (Exception error)
        {
            return Errors.DestructorThrew(error);
        }
        finally
        {
            Of(context).DropUser();
        }
    }
}
