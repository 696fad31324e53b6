// Through a package, ONNX Runtime's outputs go into an unbounded channel for a shadow check that has no reader.
// needs: conda/dotnet conda/onnxruntime
// build: package
// kind: leak
// holder: held Shadow
// bytes: 150 x 1M
using System.Threading.Channels;
using Contoso.Inference;

namespace Acme;

internal static class OrtChannel
{
    private static readonly Session Model = new(Load.Model("scale.onnx"));
    private static readonly Channel<Tensor> Shadow = Load.Healthy
        ? Channel.CreateBounded<Tensor>(new(4) { FullMode = BoundedChannelFullMode.DropOldest }, old => old.Dispose())
        : Channel.CreateUnbounded<Tensor>();

    private static async Task Score(int request)
    {
        await Task.Yield();
        using Tensor features = Tensor.Filled(Load.MiB / 4, request);
        Tensor scores = Model.Run(features); // GUILTY
        await Shadow.Writer.WriteAsync(scores);
    }

    private static Task Main() => Load.Send(150, Score);
}
