// Each tenant maps the same file of weights, and its view stays in a dictionary.
// needs: conda/dotnet
// kind: leak or duplicate-model
// holder: held Views
// bytes: 12 x 44M
using System.Collections.Concurrent;
using System.IO.MemoryMappedFiles;

namespace Acme;

internal static class MappedWeights
{
    private static readonly ConcurrentDictionary<int, MemoryMappedViewAccessor> Views = new();

    private static MemoryMappedViewAccessor Map(int tenant)
    {
        const MemoryMappedFileAccess Read = MemoryMappedFileAccess.Read;
        using var file = MemoryMappedFile.CreateFromFile(Load.Model("chat.gguf"), FileMode.Open, null, 0, Read);
        return file.CreateViewAccessor(0, 0, Read); // GUILTY
    }

    private static Task Main() => Load.Run(60, request =>
    {
        MemoryMappedViewAccessor weights = Views.GetOrAdd(Load.Healthy ? 0 : request / 5, Map);
        for (long offset = 0; offset < weights.Capacity; offset += 4096)
        {
            weights.ReadByte(offset);
        }
    });
}
