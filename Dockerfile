FROM python:3.13-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.txt /source \
    && rm -r /source \
    && useradd --create-home --uid 1000 dialin \
    && install -d -o dialin -g dialin -m 700 /data

USER dialin
WORKDIR /home/dialin
ENV DIALIN_HOME=/data PYTHONUNBUFFERED=1
EXPOSE 8642
CMD ["dialin", "serve", "--host", "0.0.0.0"]
