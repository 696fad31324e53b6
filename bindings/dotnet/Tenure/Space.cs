namespace Tenure;

public enum Direction { ToDevice, ToHost, WithinDevice, FromPeer, ToPeer }

/// <summary>Where memory is: on the host (the default), pinned, or on a CUDA device.</summary>
public readonly unsafe record struct Space
{
    private const int FirstDevice = 2;
    private const int MostDevices = 64;

    internal Space(uint number) => Number = number;

    public static Space Host => default;
    public static Space Pinned => new(1);

    /// <summary>Zero without a CUDA driver.</summary>
    public static int DeviceCount
    {
        get
        {
            uint count;
            Errors.Check(tenure_device_count(&count));
            return (int)count;
        }
    }

    public bool IsDevice => Number >= FirstDevice;

    internal uint Number { get; }

    public static Space Cuda(int device) => device is >= 0 and < MostDevices
        ? new Space((uint)(FirstDevice + device))
        : throw new ArgumentOutOfRangeException(nameof(device), device, $"Devices are numbered from 0 to {MostDevices - 1}.");

    /// <summary>Reads "host", "pinned" or "cuda:N".</summary>
    public static Space Parse(string name)
    {
        uint number;
        fixed (byte* raw = Arguments.Utf8(Arguments.Required(name), nameof(name)))
        {
            Errors.Check(tenure_space_parse(raw, &number));
        }
        return new Space(number);
    }

    public SpaceFigures Figures()
    {
        RawSpaceFigures raw = Sized<RawSpaceFigures>();
        Errors.Check(tenure_space_inspect(Number, &raw));
        return new SpaceFigures(raw);
    }

    /// <summary>tenure's own copies on this device since the process began, with the refreshes of mirrors.</summary>
    public Traffic Traffic(Direction direction)
    {
        RawTraffic raw = Sized<RawTraffic>();
        Errors.Check(tenure_device_traffic(Number, (uint)direction, &raw));
        return new Traffic(raw);
    }

    /// <summary>Gives cached memory back to the system or driver, and returns how many bytes that was.</summary>
    public long Purge()
    {
        ulong released;
        Errors.Check(tenure_purge(Number, &released));
        return (long)released;
    }

    /// <summary>Drops tenure's own hold on this device's primary context. The next use takes it again.</summary>
    public void ReleaseContext() => Errors.Check(tenure_release_context(Number));

    public override string ToString() => TextAt(tenure_space_name(Number));
}
