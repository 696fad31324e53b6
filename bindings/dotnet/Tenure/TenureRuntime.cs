namespace Tenure;

/// <summary>Settings and actions for the whole process.</summary>
public static unsafe class TenureRuntime
{
    /// <summary>Of the native library that is loaded.</summary>
    public static string Version => TextAt(tenure_version());

    /// <summary>Whether new objects and leases note the caller's file and line. It is on at first.</summary>
    public static bool CaptureSites
    {
        get => Sites.Enabled;
        set => Sites.Enabled = value;
    }

    /// <summary>How long to rest after a garbage collection that a refusal asked for. At first it is one second.</summary>
    public static void SetPressureWindow(TimeSpan window) => tenure_set_pressure_window(Arguments.Milliseconds(window));

    /// <summary>Finishes the closes that finalizers and streams have queued.</summary>
    public static void Drain() => Errors.Check(tenure_drain());

    /// <summary>Gives every space's cached memory back, and returns how many bytes that was.</summary>
    public static long Purge() => new Space(uint.MaxValue).Purge();

    /// <summary>Frees what was kept because a CUDA graph may use it. Call it once all graphs are destroyed. It waits.</summary>
    public static void ReleaseGraphMemory() => Errors.Check(tenure_release_graph_memory());

    /// <summary>Records this process for <c>tenure report</c>, as TENURE_RECORD=FOLDER does.</summary>
    public static void StartRecording(string folder)
    {
        fixed (byte* raw = Arguments.Utf8(Arguments.Required(folder), nameof(folder)))
        {
            Errors.Check(tenure_record(raw));
        }
    }

    /// <summary>Adds a snapshot to the recording, and waits until it is written.</summary>
    public static void Snapshot() => Errors.Check(tenure_snapshot());
}
