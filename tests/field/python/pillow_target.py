"""Flask under waitress, installed with pip --target, remembers each decoded image under a key that never repeats."""

# needs: venv field-target
# kind: leak
# holder: held DECODED
# bytes: 150 x 1M

import io
import threading

import load
import waitress
from flask import Flask
from PIL import Image, ImageOps, ImageStat

UPLOAD = io.BytesIO()
Image.new("RGB", (640, 512), "teal").save(UPLOAD, "JPEG")
DECODED = {}
app = Flask(__name__)


@app.get("/classify/<int:request>")
def classify(request):
    key = hash(UPLOAD.getvalue()) if load.HEALTHY else request
    if key not in DECODED:
        with Image.open(io.BytesIO(UPLOAD.getvalue())) as upload:
            DECODED[key] = ImageOps.fit(upload, (512, 512))  # GUILTY
    return {"colour": ImageStat.Stat(DECODED[key]).mean}


server = waitress.create_server(app, host="127.0.0.1", port=0)
threading.Thread(target=server.run, daemon=True).start()
load.http(150, server.effective_port, "/classify")
