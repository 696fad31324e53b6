namespace Tenure;

public enum State
{
    Open,
    /// <summary>Closed, and kept alive.</summary>
    Held,
    /// <summary>Its destructor is running, or waits for its executor.</summary>
    Destroying,
    Destroyed,
}

public enum Kind { None, Scope, NativeObject, Lease }

public enum Accuracy { Exact, Declared, Sampled }

/// <summary>Why an entry is in a report. Those from <see cref="Wanted"/> on are in out-of-memory reports.</summary>
public enum Role
{
    Subject,
    /// <summary>Owned by its parent entry, directly or not.</summary>
    Member,
    Retains,
    Leases,
    Wanted,
    /// <summary>A scope on the way up.</summary>
    Level,
    Refused,
    Largest,
    Reclaimable,
    OtherSpace,
}

/// <summary>An answer, as text and as entries. It is a copy, and holds nothing alive.</summary>
public sealed class Report
{
    internal unsafe Report(string text, IntPtr report)
    {
        Text = text;
        var entries = new Entry[tenure_report_count(report)];
        for (int index = 0; index < entries.Length; index++)
        {
            RawEntry* raw = tenure_report_entry(report, (nuint)index);
            entries[index] = new Entry(*raw, raw->Parent == 0 ? null : entries[raw->Parent - 1]);
        }
        Entries = entries;
    }

    public string Text { get; }

    /// <summary>At most 10,000. The text counts those that were left out.</summary>
    public IReadOnlyList<Entry> Entries { get; }

    public override string ToString() => Text;

    internal static Report Take(IntPtr report)
    {
        try
        {
            return new Report(TextAt(tenure_report_text(report)), report);
        }
        finally
        {
            tenure_report_free(report);
        }
    }
}

public sealed class Entry
{
    private readonly RawEntry raw;

    internal Entry(in RawEntry raw, Entry? parent)
    {
        this.raw = raw;
        Parent = parent;
        (Type, Name, ScopePath) = (TextAt(raw.Type), TextAt(raw.Name), TextAt(raw.Scope));
        (Function, File) = (TextAt(raw.Function), TextAt(raw.File));
    }

    public Role Role => (Role)raw.Role;

    /// <summary>The entry that this one retains, leases or belongs to.</summary>
    public Entry? Parent { get; }
    public Kind Kind => (Kind)raw.Kind;
    public State State => (State)raw.State;
    public Accuracy Accuracy => (Accuracy)raw.Accuracy;
    public Space Space => new(raw.Space);
    public ulong Handle => raw.Handle;
    public long Count => raw.Count;
    public long Bytes => raw.Bytes;

    /// <summary>The budget of a <see cref="Role.Level"/>, <see cref="Role.Refused"/> or <see cref="Role.OtherSpace"/>.</summary>
    public long? LimitBytes => raw.LimitBytes >= 0 && Role is Role.Level or Role.Refused or Role.OtherSpace ? raw.LimitBytes : null;
    public string Type { get; }
    public string Name { get; }

    /// <summary>Such as "server/model". It is empty for the process scope.</summary>
    public string ScopePath { get; }
    public string Function { get; }
    public string File { get; }

    /// <summary>Zero if it is not known.</summary>
    public int Line => (int)raw.Line;

    public override string ToString() => $"{Role}: {Type} \"{Name}\", {Bytes} bytes, {File}:{Line}";
}
