namespace Tenure.Tests;

/// <summary>Leaves a recording, which test_dotnet.py reads.</summary>
internal static class RecordingTests
{
    public static void ALostBufferAndAHeldOneAreRecorded()
    {
        Throws<UnavailableException>(TenureRuntime.Snapshot);
        TenureRuntime.StartRecording(Environment.GetEnvironmentVariable("RECORDING")!);
        Lose();
        CollectGarbage();
        NativeBuffer weights = Scope.Process.Allocate(1 << 20, "weights"); // the weights
        NativeBuffer context = Scope.Process.Allocate(8, "context");
        context.Retain(weights);
        context.Detach();
        weights.Dispose();
        Scope.Process.Allocate(8).Dispose();
        CollectGarbage();
        TenureRuntime.Snapshot();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Lose() => Scope.Process.Allocate(1 << 20, "orphan"); // the orphan
}
