// Each audio stream owns an AllocHGlobal block, and subscribes to a static event that it never leaves.
// needs: conda/dotnet
// kind: leak
// holder: held SettingsChanged
// bytes: 150 x 1M
using System.Runtime.InteropServices;

namespace Acme;

internal sealed class Samples : SafeBuffer
{
    public unsafe Samples(int bytes) : base(ownsHandle: true)
    {
        SetHandle(Marshal.AllocHGlobal(bytes)); // GUILTY
        Initialize((ulong)bytes);
        NativeMemory.Clear((void*)handle, (nuint)bytes);
    }

    protected override bool ReleaseHandle()
    {
        Marshal.FreeHGlobal(handle);
        return true;
    }
}

internal sealed class EventBuffers : IDisposable
{
    private readonly Samples samples = new(Load.MiB);

    private EventBuffers() => SettingsChanged += SetGain;

    private static event Action<float>? SettingsChanged;

    public void Dispose()
    {
        SettingsChanged -= SetGain;
        samples.Dispose();
    }

    private void SetGain(float gain) => samples.Write(0, gain);

    private static Task Main() => Load.Run(150, request =>
    {
        var stream = new EventBuffers();
        SettingsChanged?.Invoke(request);
        if (Load.Healthy)
        {
            stream.Dispose();
        }
    });
}
