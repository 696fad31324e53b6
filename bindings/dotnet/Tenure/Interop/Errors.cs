namespace Tenure.Interop;

/// <summary>Turns a failed call into its exception.</summary>
internal static class Errors
{
    [ThreadStatic]
    private static Exception? destructorError;

    /// <summary>Keeps what a destructor threw, which cannot pass through native code, for the call that ran it.</summary>
    public static int DestructorThrew(Exception error)
    {
        destructorError = error;
        return 1;
    }

    public static int Check(int status)
    {
        if (status < 0)
        {
            Throw((Status)status);
        }
        return status;
    }

    /// <summary>For Dispose, which must not throw. tenure has recorded the failure.</summary>
    public static void Ignore(int status)
    {
        if (status < 0)
        {
            destructorError = null;
        }
    }

    private static void Throw(Status status)
    {
        var report = new Report(TextAt(tenure_last_error()), tenure_last_report());
        Exception? inner = destructorError;
        destructorError = null;
        throw status switch
        {
            Status.Closed => new ClosedException(report),
            Status.OverBudget or Status.OutOfMemory => new NativeOutOfMemoryException(status, report),
            Status.InvalidArgument or Status.InvalidHandle or Status.WrongKind or Status.AlreadyAdopted =>
                new InvalidArgumentException(status, report),
            Status.OutOfRange => new OutOfRangeException(report),
            Status.Sealed => new SealedException(report),
            Status.WouldCycle => new WouldCycleException(report),
            Status.StillHeld => new StillHeldException(report),
            Status.Busy => new BusyException(report),
            Status.Unavailable => new UnavailableException(report),
            Status.DestructorFailed => new DestructorFailedException(report, inner),
            Status.TimedOut => new TimedOutException(report),
            Status.LoadFailed => new LoadFailedException(report, null),
            _ => new TenureException(status, report),
        };
    }
}
