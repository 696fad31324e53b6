using System.Collections.Concurrent;

namespace Tenure.Tests;

internal static class AdoptionTests
{
    public static void ASafeHandleIsReleasedOnceWhoeverDisposesIt()
    {
        var handle = new CountedHandle();
        Adopted<CountedHandle> adopted = Scope.Current.Adopt(handle, "weights", 1000);
        Entry entry = adopted.Describe().Entries[0];
        Equal((nameof(CountedHandle), 1000L, Accuracy.Declared), (entry.Type, entry.Bytes, entry.Accuracy));
        handle.Dispose();
        using (Lease lease = adopted.Lease())
        {
            Equal(handle.DangerousGetHandle(), lease.Address);
            Equal(CloseResult.Held, adopted.Close());
            Equal(0, handle.Releases);
        }
        handle.Dispose();
        Equal(1, handle.Releases);
    }

    public static void AfterARefusalTheHandleIsStillYours()
    {
        var handle = new CountedHandle();
        Throws<NativeOutOfMemoryException>(() => new Scope("small", 10).Adopt(handle, bytes: 11));
        Equal(0, handle.Releases);
        handle.Dispose();
        Equal(1, handle.Releases);
        Throws<ObjectDisposedException>(() => Scope.Current.Adopt(handle));
        Throws<ArgumentException>(() => Scope.Current.Adopt(new CountedHandle(valid: false)));
        Throws<ArgumentException>(() => Scope.Current.Adopt(Scope.Current));
    }

    public static void NothingIsAdoptedTwice()
    {
        foreach (IDisposable value in new IDisposable[] { new CountedHandle(), new MemoryStream() })
        {
            Adopted<IDisposable> first = Scope.Current.Adopt(value);
            GC.Collect();
            Equal(Status.AlreadyAdopted, Throws<InvalidArgumentException>(() => Scope.Current.Adopt(value)).Status);
            Equal(CloseResult.Released, first.Close());
        }
    }

    public static void AReferenceThatTenureCannotSeeIsNotPassedOffAsFreed()
    {
        var handle = new CountedHandle();
        bool added = false;
        handle.DangerousAddRef(ref added);
        Contains("Retain", Throws<DestructorFailedException>(() => Scope.Current.Adopt(handle).Close()).InnerException!);
        handle.DangerousRelease();
        Equal(1, handle.Releases);
    }

    public static void CloseThrowsWhatADestructorThrewAndDisposeDoesNot()
    {
        var thrown = new FormatException();
        Adopted<IntPtr> Faulty() => Scope.Current.Adopt((IntPtr)8, "faulty", _ => throw thrown);
        Equal<Exception?>(thrown, Throws<DestructorFailedException>(() => Faulty().Close()).InnerException);
        Faulty().Dispose();
        Equal(0, Scope.Current.Usage().LiveCount);
    }

    public static async Task ACloseDuringACallDefersTheDestructor()
    {
        var resume = new TaskCompletionSource();
        async IAsyncEnumerable<int> Tokens(CountedHandle handle)
        {
            await resume.Task;
            yield return handle.Releases;
        }
        var handle = new CountedHandle();
        Adopted<CountedHandle> model = Scope.Current.Adopt(handle);
        Task<int> call = model.Use(async inner => { await resume.Task; return inner.Releases; });
        IAsyncEnumerator<int> tokens = model.Use(inner => Tokens(inner)).GetAsyncEnumerator();
        ValueTask<bool> next = tokens.MoveNextAsync();
        Equal(CloseResult.Held, model.Use(_ => model.Close()));
        Throws<ClosedException>(() => model.Use(_ => { }));
        resume.SetResult();
        Equal(0, await call);
        True(await next);
        Equal(0, handle.Releases);
        await tokens.DisposeAsync();
        Equal(1, handle.Releases);
    }

    public static void AReservationIsSettledWithTheRealSize()
    {
        using var models = new Scope("models", 100);
        using Reservation claim = models.Reserve(90);
        Throws<NativeOutOfMemoryException>(() => models.Reserve(90));
        models.Adopt(new CountedHandle(), bytes: 120, options: new() { Reservation = claim, Measured = true });
        Equal(120, models.LiveBytes);
        Equal(Accuracy.Exact, models.List().Entries[1].Accuracy);
    }

    public static void AnExecutorRunsTheDestructor()
    {
        var executor = new Queued();
        var handle = new CountedHandle();
        Adopted<CountedHandle> adopted = Scope.Current.Adopt(handle, options: new() { Executor = executor });
        adopted.Dispose();
        Equal((State.Destroying, 0), (adopted.State, handle.Releases));
        executor.Work.Single()();
        Equal((State.Destroyed, 1), (adopted.State, handle.Releases));
    }

    private sealed class Queued : SynchronizationContext
    {
        public ConcurrentQueue<Action> Work { get; } = new();

        public override void Post(SendOrPostCallback d, object? state) => Work.Enqueue(() => d(state));
    }
}
