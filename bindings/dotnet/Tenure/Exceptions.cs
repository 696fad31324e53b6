namespace Tenure;

/// <summary>Why a call failed. The names are those of the C ABI.</summary>
public enum Status
{
    Ok = 0,
    InvalidArgument = -1,
    InvalidHandle = -2,
    WrongKind = -3,
    Closed = -4,
    Sealed = -5,
    OverBudget = -6,
    OutOfMemory = -7,
    WouldCycle = -8,
    AlreadyAdopted = -9,
    StillHeld = -10,
    DestructorFailed = -11,
    InDestructor = -12,
    Busy = -13,
    Forked = -14,
    Unavailable = -15,
    Internal = -16,
    OutOfRange = -17,
    Collected = -18,
    DeviceLost = -19,
    DriverError = -20,
    TimedOut = -21,
    LoadFailed = -22,
}

/// <summary>What all of tenure's exceptions have, whichever .NET exception they extend.</summary>
public interface ITenureError
{
    Status Status { get; }

    /// <summary>Its text is the exception's message.</summary>
    Report Report { get; }
}

public class TenureException : InvalidOperationException, ITenureError
{
    internal TenureException(Status status, Report report, Exception? inner = null) : base(report.Text, inner) =>
        (Status, Report) = (status, report);

    public Status Status { get; }
    public Report Report { get; }
}

public sealed class ClosedException : ObjectDisposedException, ITenureError
{
    internal ClosedException(Report report) : base(null, report.Text) => Report = report;

    public Status Status => Status.Closed;
    public Report Report { get; }
}

/// <summary>A budget or the system refused. Nothing has changed, so it is safe to go on.</summary>
public sealed class NativeOutOfMemoryException : OutOfMemoryException, ITenureError
{
    internal NativeOutOfMemoryException(Status status, Report report) : base(report.Text) => (Status, Report) = (status, report);

    public Status Status { get; }
    public Report Report { get; }
}

public sealed class InvalidArgumentException : ArgumentException, ITenureError
{
    internal InvalidArgumentException(Status status, Report report) : base(report.Text) => (Status, Report) = (status, report);

    public Status Status { get; }
    public Report Report { get; }
}

public sealed class OutOfRangeException : ArgumentOutOfRangeException, ITenureError
{
    internal OutOfRangeException(Report report) : base(null, report.Text) => Report = report;

    public Status Status => Status.OutOfRange;
    public Report Report { get; }
}

public sealed class SealedException : TenureException
{
    internal SealedException(Report report) : base(Status.Sealed, report) { }
}

public sealed class WouldCycleException : TenureException
{
    internal WouldCycleException(Report report) : base(Status.WouldCycle, report) { }
}

/// <summary>An unload ran out of time. The report is that of <see cref="Owner.Why"/>.</summary>
public sealed class StillHeldException : TenureException
{
    internal StillHeldException(Report report) : base(Status.StillHeld, report) { }
}

public sealed class BusyException : TenureException
{
    internal BusyException(Report report) : base(Status.Busy, report) { }
}

/// <summary>There is no such memory space here, or no recording.</summary>
public sealed class UnavailableException : TenureException
{
    internal UnavailableException(Report report) : base(Status.Unavailable, report) { }
}

/// <summary>The call took full effect, and the other destructors ran. The inner exception is the last one thrown.</summary>
public sealed class DestructorFailedException : TenureException
{
    internal DestructorFailedException(Report report, Exception? inner) : base(Status.DestructorFailed, report, inner) { }
}

/// <summary>A model was not loaded in time. A load that has begun goes on.</summary>
public sealed class TimedOutException : TimeoutException, ITenureError
{
    internal TimedOutException(Report report) : base(report.Text) => Report = report;

    public Status Status => Status.TimedOut;
    public Report Report { get; }
}

/// <summary>The inner exception is what the model's loader threw.</summary>
public sealed class LoadFailedException : TenureException
{
    internal LoadFailedException(Report report, Exception? inner) : base(Status.LoadFailed, report, inner) { }
}
